//! Removes this replica's directories of the conversations that have been erased or deleted, on any replica.

use std::fs;
use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use super::pool::Pool;
use super::sandbox;
use crate::base::error::{OrInternal, Result};
use crate::base::jobs::BackgroundJobs;
use crate::features::conversations::aliases;
use crate::model::ids::ConversationId;
use crate::store::Db;

const LOOK_EVERY: Duration = Duration::from_secs(2);

pub(crate) fn watch(jobs: &BackgroundJobs, pool: Arc<Pool>, db: Db) {
    jobs.every("erase_workspaces", LOOK_EVERY, (pool, db.clone()), async |(pool, db): (Arc<Pool>, Db)| {
        let root = pool.root.clone();
        let conversations =
            tokio::task::spawn_blocking(move || sandbox::conversations_in(&root)).await.or_internal()?;
        remove_erased(&pool, &db, conversations).await
    });
    // By then every directory that was left has aged out.
    let forget = async |db: Db| aliases::forget_erasures(&db, sandbox::KEEP_UNUSED_FOR * 2).await;
    jobs.every("forget_erased_workspaces", Duration::from_secs(3600), db, forget);
}

/// A turn calls this too before it uses a directory, so it never sees what was erased.
pub(super) async fn remove_erased(pool: &Pool, db: &Db, conversations: Vec<ConversationId>) -> Result<()> {
    if conversations.is_empty() {
        return Ok(());
    }
    // One that cannot be removed must not keep the others.
    let mut outcome = Ok(());
    for (conversation_id, erased_at) in aliases::erasures(db, conversations).await? {
        let _one_at_a_time = pool.erasing.lock().await;
        let home = sandbox::home_of(&pool.root, conversation_id);
        // The conversation may have gone on in a new directory. This file says which erasure that came after.
        let mark = home.with_extension("erased");
        if tokio::fs::read_to_string(&mark).await.is_ok_and(|applied| applied == erased_at) {
            continue;
        }
        pool.end_idle(conversation_id);
        let removed = tokio::task::spawn_blocking(move || remove(&home, &mark, &erased_at)).await.or_internal()?;
        outcome = outcome.and(removed);
    }
    outcome.or_internal()
}

fn remove(home: &Path, mark: &Path, erased_at: &str) -> std::io::Result<()> {
    if home.exists() {
        sandbox::remove_home(home)?;
    }
    fs::create_dir_all(mark.parent().unwrap_or(mark))?;
    fs::write(mark, erased_at)
}
