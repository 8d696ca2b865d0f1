//! Resetting a forgotten password by a link that comes in the mail.
//!
//! A request is only stored, and the account is looked up in the background. So neither the reply nor its timing tells
//! whether the email has one.

use sea_orm::ConnectionTrait;
use uuid::Uuid;

use super::{throttle, users};
use crate::base::error::{Code, Error, Result};
use crate::base::http::client::Client;
use crate::base::secrets::Secret;
use crate::store::change::{Actor, Change};
use crate::store::entity::user;
use crate::store::transaction::Transaction;
use crate::store::{Db, json_rows, sql};

const TOKEN_PREFIX: &str = "ptr_";
/// A link lasts this long, and an email gets at most [`MAX_LINKS`] in that time.
const LIFETIME: &str = "interval '1 hour'";
const MAX_LINKS: i64 = 5;

pub(crate) async fn request(db: &Db, client: Client, email: &str) -> Result<()> {
    let too_many = |error: Error| match error.code {
        Code::RateLimited => Error { message: "There have been too many requests. Try again later.".into(), ..error },
        _ => error,
    };
    throttle::admit(db, &format!("reset {}", client.0), client, true).await.map_err(too_many)?;
    let store = "INSERT INTO password_reset (id, email) VALUES ($1, $2)";
    db.execute_raw(sql(store, [Uuid::now_v7().into(), email.into()])).await?;
    Ok(())
}

/// Makes a token for each new request whose email has an account. They must be mailed in the same transaction.
pub(crate) async fn issue(txn: &Transaction) -> Result<Vec<(String, Secret)>> {
    const TAKE: &str = "
        UPDATE password_reset SET handled = true
        WHERE id IN (SELECT id FROM password_reset WHERE NOT handled LIMIT 100 FOR UPDATE SKIP LOCKED)
        RETURNING json_build_array(id, email)::text";
    let set_token = format!(
        "UPDATE password_reset SET token_hash = $2 WHERE id = $1 AND created_at > now() - {LIFETIME} AND {MAX_LINKS} > (
            SELECT count(token_hash) FROM password_reset WHERE email = $3 AND created_at > now() - {LIFETIME}
        )"
    );
    let mut issued = Vec::new();
    for (id, email) in json_rows::<(Uuid, String)>(txn, sql(TAKE, [])).await? {
        if users::by_email(txn, &email).await?.is_some_and(|user| user.is_active()) {
            let token = Secret::token(TOKEN_PREFIX);
            let values = [id.into(), token.hash().to_vec().into(), email.as_str().into()];
            if txn.execute_raw(sql(&set_token, values)).await?.rows_affected() > 0 {
                issued.push((email, token));
            }
        }
    }
    Ok(issued)
}

/// The account that the token opens.
pub(crate) async fn account_of(db: &impl ConnectionTrait, token: &Secret) -> Result<user::Model> {
    let find = format!(
        "SELECT to_json(email)::text FROM password_reset WHERE token_hash = $1 AND created_at > now() - {LIFETIME}"
    );
    let unusable = || Error::invalid("token", "is unknown, used or expired. Ask for a new link");
    let hash = Secret::new(token.expose().trim()).hash();
    let email: String = json_rows(db, sql(&find, [hash.to_vec().into()])).await?.pop().ok_or_else(unusable)?;
    users::by_email(db, &email).await?.filter(user::Model::is_active).ok_or_else(unusable)
}

pub(crate) async fn complete(db: &Db, token: &Secret, password_hash: String) -> Result<()> {
    let mut change = Change::platform(db, Actor::operator()).await?;
    // Another use of any of the account's links waits here, and then finds its own gone.
    let lock = "SELECT FROM user_account WHERE id = $1 FOR NO KEY UPDATE";
    change.txn.execute_raw(sql(lock, [account_of(&change.txn, token).await?.id.into()])).await?;
    let user = account_of(&change.txn, token).await?;
    change.act_as(&user);
    users::set_password(&change, &user, password_hash, None).await?;
    change.commit().await
}

pub(crate) async fn delete_old(db: &Db) -> Result<()> {
    db.execute_unprepared(&format!("DELETE FROM password_reset WHERE created_at < now() - {LIFETIME}")).await?;
    Ok(())
}
