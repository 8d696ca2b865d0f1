//! Asks Stripe about sessions whose event has not come.

use std::time::Duration;

use super::stripe::Stripe;
use super::{reversals, sessions};
use crate::base::error::Result;
use crate::base::jobs::BackgroundJobs;
use crate::store::{Db, json_rows, sql};

const LOOK_EVERY: Duration = Duration::from_secs(2);
const MAX_IN_A_ROUND: usize = 10;

pub(crate) fn watch(jobs: &BackgroundJobs, db: Db, stripe: Stripe) {
    reversals::prune_regularly(jobs, db.clone());
    jobs.every("find_payments", LOOK_EVERY, (db, stripe), ask_about_due);
}

pub(crate) async fn ask(db: &Db, stripe: &Stripe, session_id: &str) -> Result<()> {
    let session = stripe.session(session_id).await?;
    sessions::apply(db, &session).await
}

async fn ask_about_due((db, stripe): (Db, Stripe)) -> Result<()> {
    // The next time is set first, so one that fails does not hold up the others. A bank debit can take weeks.
    const CLAIM: &str = "
        UPDATE top_up SET ask_at = CASE WHEN created_at > now() - interval '30 days'
            THEN now() + least(greatest((now() - created_at) / 4, interval '15 seconds'), interval '1 hour') END
        WHERE id = (
            SELECT id FROM top_up WHERE status IN ('open', 'processing') AND ask_at <= now()
            ORDER BY ask_at LIMIT 1 FOR UPDATE SKIP LOCKED
        )
        RETURNING to_json(session_id)::text";
    for _ in 0..MAX_IN_A_ROUND {
        let claimed: Option<String> = json_rows(&db, sql(CLAIM, [])).await?.pop();
        let Some(session_id) = claimed else { break };
        ask(&db, &stripe, &session_id).await?;
    }
    Ok(())
}
