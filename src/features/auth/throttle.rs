//! Counts password attempts. The counts are in Postgres, so every replica, restart and command sees the same.
//!
//! Nothing here asks whether an email has an account, so being throttled does not reveal that.

use std::time::Duration;

use sea_orm::ConnectionTrait;
use uuid::Uuid;

use crate::base::error::{Code, Error, Result};
use crate::base::http::client::Client;
use crate::base::jobs::BackgroundJobs;
use crate::base::secrets::fingerprint;
use crate::base::validate;
use crate::store::transaction::Transaction;
use crate::store::{Db, json_row, sql};

struct Limit {
    attempts: i32,
    minutes: i32,
}

const ONE_CLIENT: Limit = Limit { attempts: 10, minutes: 5 };
/// Shared by all the clients that have never logged in with the email. It is more than one client can use up.
const NEW_CLIENTS: Limit = Limit { attempts: 50, minutes: 15 };
const KNOWN_FOR_DAYS: i32 = 365;
const PRUNE_EVERY: Duration = Duration::from_secs(300);

fn digest(email: &str) -> Uuid {
    fingerprint(&[validate::normal_email(email).as_bytes()])
}

/// Whether the client has logged in with this email before.
pub(crate) async fn is_known(db: &Db, email: &str, client: Client) -> Result<bool> {
    const KNOWN: &str = "SELECT EXISTS (SELECT FROM known_client WHERE email = $1 AND client = $2)::text";
    json_row(db, sql(KNOWN, [digest(email).into(), client.0.into()])).await
}

/// Counts an attempt before its password is checked, so that parallel guesses cannot pass a limit.
pub(crate) async fn admit(db: &Db, email: &str, client: Client, known: bool) -> Result<()> {
    const LOCK: &str = "SELECT pg_advisory_xact_lock(hashtextextended($1::text, 0))";
    // A limit is lifted when the oldest of the attempts that fill it leaves its window.
    const COUNT: &str = "
        WITH throttled AS (
            SELECT extract(epoch FROM greatest(
                (SELECT created_at + make_interval(mins => $5) FROM password_attempt
                 WHERE email = $1 AND client = $2 ORDER BY created_at DESC OFFSET $4 - 1 LIMIT 1),
                (SELECT created_at + make_interval(mins => $7) FROM password_attempt
                 WHERE email = $1 AND NOT known_client AND NOT $3 ORDER BY created_at DESC OFFSET $6 - 1 LIMIT 1),
                statement_timestamp()
            ) - statement_timestamp()) AS seconds
        ), counted AS (
            INSERT INTO password_attempt (email, client, known_client) SELECT $1, $2, $3 FROM throttled WHERE seconds = 0
        )
        SELECT ceil(seconds)::bigint::text FROM throttled";
    let email = digest(email);
    let limits = [ONE_CLIENT.attempts, ONE_CLIENT.minutes, NEW_CLIENTS.attempts, NEW_CLIENTS.minutes];
    let values = [email.into(), client.0.into(), known.into()].into_iter().chain(limits.map(Into::into));
    let txn = Transaction::begin(db).await?;
    txn.execute_raw(sql(LOCK, [email.to_string().into()])).await?;
    let wait_seconds: u64 = json_row(&txn, sql(COUNT, values)).await?;
    txn.commit().await?;
    if wait_seconds == 0 {
        return Ok(());
    }
    let message = "There have been too many attempts with a wrong password for this email. Try again later.";
    Err(Error::new(Code::RateLimited, message).retry_after(Duration::from_secs(wait_seconds)))
}

/// Forgets a client's attempts once it has given the right password. Other clients' attempts still count.
pub(crate) async fn clear(db: &impl ConnectionTrait, email: &str, client: Client) -> Result<()> {
    const CLEAR: &str = "DELETE FROM password_attempt WHERE email = $1 AND client = $2";
    db.execute_raw(sql(CLEAR, [digest(email).into(), client.0.into()])).await?;
    Ok(())
}

/// Notes a login, which makes the client a known one for this email.
pub(super) async fn remember(db: &impl ConnectionTrait, email: &str, client: Client) -> Result<()> {
    const REMEMBER: &str = "
        INSERT INTO known_client (email, client) VALUES ($1, $2)
        ON CONFLICT (email, client) DO UPDATE SET last_login_at = now()";
    db.execute_raw(sql(REMEMBER, [digest(email).into(), client.0.into()])).await?;
    Ok(())
}

/// Forgets every client's attempts when the password changes, since none of them was a guess at the new one.
pub(super) async fn lift(db: &impl ConnectionTrait, email: &str) -> Result<()> {
    db.execute_raw(sql("DELETE FROM password_attempt WHERE email = $1", [digest(email).into()])).await?;
    Ok(())
}

pub(crate) fn prune_regularly(jobs: &BackgroundJobs, db: Db) {
    const PRUNE: &str = "
        WITH attempts AS (DELETE FROM password_attempt WHERE created_at < now() - make_interval(mins => $1))
        DELETE FROM known_client WHERE last_login_at < now() - make_interval(days => $2)";
    jobs.every("delete_old_login_attempts", PRUNE_EVERY, db, async |db: Db| {
        db.execute_raw(sql(PRUNE, [NEW_CLIENTS.minutes.into(), KNOWN_FOR_DAYS.into()])).await?;
        Ok(())
    });
}
