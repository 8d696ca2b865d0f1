//! Migrating a database that is in use.

use std::time::Duration;

use portico::store::Pools;
use portico::store::migrations::{self, MIGRATIONS, Migration};
use sqlx::postgres::PgConnectOptions;
use sqlx::{ConnectOptions, Connection, Executor, PgConnection};

use crate::support::assertions::assert_has;
use crate::support::eventually;
use crate::support::server::create_database;

const TABLE: Migration = Migration { name: "table", sql: "CREATE TABLE busy (id integer)" };

async fn with_a_table() -> (Pools, PgConnectOptions) {
    let options: PgConnectOptions = create_database().await.parse().unwrap();
    let pools = Pools::connect(options.clone()).await.unwrap();
    migrations::apply(&pools.general, &[TABLE]).await.unwrap();
    (pools, options)
}

/// Runs the migration while a transaction has written to the table, and writes to it meanwhile as a call would.
async fn beside_calls(migration: Migration) -> PgConnection {
    let (pools, options) = with_a_table().await;
    let mut slow = options.connect().await.unwrap();
    slow.execute("BEGIN; INSERT INTO busy VALUES (0)").await.unwrap();
    let mut calls = options.connect().await.unwrap();
    let serve = async {
        calls.execute("SET lock_timeout = '2s'").await.unwrap();
        const WAITS: &str =
            "SELECT FROM pg_stat_activity WHERE datname = current_database() AND wait_event_type = 'Lock'";
        eventually("it waits", async || calls.fetch_optional(WAITS).await.unwrap().map(drop)).await;
        for _ in 0..20 {
            calls.execute("INSERT INTO busy VALUES (1)").await.unwrap();
            tokio::time::sleep(Duration::from_millis(30)).await;
        }
        slow.execute("COMMIT").await.unwrap();
    };
    // Two replicas start together.
    let both = [TABLE, migration];
    let (first, second, ()) =
        tokio::join!(migrations::apply(&pools.general, &both), migrations::apply(&pools.general, &both), serve);
    first.and(second).unwrap();
    calls
}

#[tokio::test]
async fn a_migration_that_meets_a_lock_lets_calls_pass_and_tries_again() {
    let mut connection = beside_calls(Migration { name: "column", sql: "ALTER TABLE busy ADD note text" }).await;
    connection.execute("SELECT note FROM busy").await.unwrap();
}

#[tokio::test]
async fn an_index_is_built_while_calls_go_on() {
    let mut connection =
        beside_calls(Migration { name: "index", sql: "CREATE INDEX CONCURRENTLY by_id ON busy (id)" }).await;
    let valid = "SELECT FROM pg_index WHERE indexrelid = 'by_id'::regclass AND indisvalid";
    assert!(connection.fetch_optional(valid).await.unwrap().is_some());
}

#[tokio::test]
async fn an_index_whose_build_failed_is_built_again() {
    let (pools, options) = with_a_table().await;
    let mut connection = options.connect().await.unwrap();
    let both = [TABLE, Migration { name: "index", sql: "CREATE UNIQUE INDEX CONCURRENTLY by_id ON busy (id)" }];
    connection.execute("INSERT INTO busy VALUES (1), (1)").await.unwrap();
    migrations::apply(&pools.general, &both).await.unwrap_err();
    connection.execute("TRUNCATE busy").await.unwrap();
    migrations::apply(&pools.general, &both).await.unwrap();

    let later = migrations::apply(&pools.general, &[TABLE]).await.unwrap_err();
    assert_has(&later.to_string(), "from a later release");
}

#[tokio::test]
async fn the_tasks_are_not_moved_while_an_earlier_release_is_connected() {
    let options: PgConnectOptions = create_database().await.parse().unwrap();
    let pools = Pools::connect(options.clone()).await.unwrap();
    migrations::apply(&pools.general, &MIGRATIONS[..19]).await.unwrap();
    let mut old_replica = options.application_name("portico").connect().await.unwrap();

    let refusal = migrations::apply(&pools.general, MIGRATIONS).await.unwrap_err();
    assert_has(&format!("{refusal:#}"), "a replica of an earlier release is still connected");
    old_replica.execute("SELECT FROM conversation_turn").await.unwrap();
    old_replica.close().await.unwrap();
    migrations::apply(&pools.general, MIGRATIONS).await.unwrap();
}

/// The indexes that the file would build under a lock, on tables that it has not made itself.
fn blocking_indexes(sql: &str) -> Vec<&str> {
    let statements = sql.split(';').filter(|statement| statement.contains("CREATE") && statement.contains(" INDEX "));
    let tables = statements
        .filter(|statement| !statement.contains("CONCURRENTLY"))
        .map(|statement| statement.split_once(" ON ").unwrap().1.split_whitespace().next().unwrap());
    tables.filter(|table| !sql.contains(&format!("TABLE {table} ("))).collect()
}

#[test]
fn later_migrations_build_their_indexes_concurrently() {
    assert_eq!(
        blocking_indexes("CREATE TABLE a (id int); CREATE INDEX i ON a (id); CREATE INDEX j ON turn (id);"),
        ["turn"]
    );
    for migration in &MIGRATIONS[20..] {
        assert_eq!(blocking_indexes(migration.sql), [""; 0], "{}", migration.name);
    }
}
