//! Applies the SQL files in migrations/. The list only grows, and a released file is never edited.

use anyhow::{Context, ensure};
use sea_orm::{ConnectionTrait, DbErr, TransactionTrait};
use sea_orm_migration::{MigrationName, MigrationTrait, MigratorTrait, SchemaManager};

use super::{Db, json_row, sql};

macro_rules! files {
    ($($name:literal),* $(,)?) => {
        &[$(SqlFile { name: $name, sql: include_str!(concat!("../../migrations/", $name, ".sql")) }),*]
    };
}

const FILES: &[SqlFile] = files![
    "0001_core",
    "0002_channels_and_webhooks",
    "0003_tools_and_knowledge",
    "0004_fronting_and_coordination",
    "0005_finance",
    "0006_directory",
    "0007_erasure",
    "0008_lighter_commits",
    "0009_lighter_totals",
    "0010_unread_pages",
    "0011_model_apis",
    "0012_former_backends",
    "0013_grant_terms_and_skills",
    "0014_support_access_and_logins",
    "0015_shared_payloads",
    "0016_lease_heartbeat",
    "0017_known_tools",
    "0018_sealed_urls",
    "0019_probation",
];

#[derive(Clone, Copy)]
struct SqlFile {
    name: &'static str,
    sql: &'static str,
}

impl MigrationName for SqlFile {
    fn name(&self) -> &str {
        self.name
    }
}

#[async_trait::async_trait]
impl MigrationTrait for SqlFile {
    async fn up(&self, manager: &SchemaManager) -> Result<(), DbErr> {
        manager.get_connection().execute_unprepared(self.sql).await.map(drop)
    }
}

struct Migrator;

impl MigratorTrait for Migrator {
    fn migrations() -> Vec<Box<dyn MigrationTrait>> {
        FILES.iter().map(|file| Box::new(*file) as Box<dyn MigrationTrait>).collect()
    }
}

pub(crate) async fn apply(db: &Db) -> anyhow::Result<()> {
    let (version, encoding): (i32, String) = json_row(
        db,
        sql("SELECT json_build_array(current_setting('server_version_num')::int, getdatabaseencoding())::text", []),
    )
    .await?;
    ensure!(version >= 150_000, "Portico needs Postgres 15 or later, and this is {}", version / 10_000);
    ensure!(encoding == "UTF8", "the database's encoding is {encoding}; create it with ENCODING 'UTF8'");

    let txn = db.begin().await?;
    // Replicas that start together take turns, and all but the first find nothing to do.
    txn.execute_unprepared("SET LOCAL lock_timeout = 0; SELECT pg_advisory_xact_lock(hashtext('portico migrations'))")
        .await?;
    Migrator::up(&txn, None).await.context("cannot migrate the database")?;
    Ok(txn.commit().await?)
}
