//! Changing `PORTICO_SECRET_KEY` while replicas serve. The database lists the keys that may have sealed something,
//! so a process that lacks one fails at its start, and not at some later call.

use anyhow::{Context, ensure};
use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use sea_orm::ConnectionTrait;
use uuid::Uuid;

use super::transaction::Transaction;
use super::{Db, json_row, settings, sql};
use crate::base::secrets::MasterKey;

/// The keys' marks, separated by spaces.
const SETTING: &str = "secret_key_check";
const BATCH: i64 = 500;

/// Every sealed column: its table, its name, and the column that it is sealed to.
const SEALED: [[&str; 3]; 13] = [
    ["signing_key", "sealed_private_key", "id"],
    ["provider", "sealed_api_key", "id"],
    ["provider", "sealed_headers", "id"],
    ["connector", "sealed_headers", "id"],
    ["provider", "sealed_url", "id"],
    ["connector", "sealed_url", "id"],
    ["connector", "sealed_oauth", "id"],
    ["upstream_token", "sealed_tokens", "id"],
    ["agent", "sealed_secrets", "id"],
    ["former_backend", "sealed_secrets", "agent_id"],
    ["webhook_endpoint", "sealed_credentials", "sealed_for"],
    ["sso", "sealed_secret", "id"],
    ["mail", "sealed_body", "id"],
];

/// Tells one key from another without revealing it.
fn mark(key: &MasterKey) -> String {
    BASE64_STANDARD.encode(key.derive("key check"))
}

/// Checks that `key` opens whatever is stored, and lists it as one that seals.
pub(super) async fn enrol(db: &Db, key: &MasterKey) -> anyhow::Result<()> {
    // The update changes nothing. It is there to lock and return a row that exists already.
    const LOCK: &str = "
        INSERT INTO platform_setting VALUES ($1, to_jsonb($2))
        ON CONFLICT (name) DO UPDATE SET value = platform_setting.value RETURNING value::text";
    let own = mark(key);
    let previous = key.previous.as_deref().map(mark);
    let txn = Transaction::begin(db).await?;
    let listed: String = json_row(&txn, sql(LOCK, [SETTING.into(), own.as_str().into()])).await?;
    let listed: Vec<&str> = listed.split(' ').collect();
    let has_own = listed.contains(&own.as_str());
    let has_all = listed.iter().all(|mark| *mark == own || Some(*mark) == previous.as_deref());
    ensure!(has_all || has_own, "PORTICO_SECRET_KEY is not the key that this database was set up with");
    ensure!(
        has_all,
        "the secret key is being changed: set the other one as PORTICO_PREVIOUS_SECRET_KEY until `portico rotate-secret-key` has run"
    );
    if !has_own {
        settings::put(&txn, SETTING, &format!("{} {own}", listed.join(" "))).await?;
    }
    Ok(txn.commit().await?)
}

/// Gives how many secrets were under the previous key.
pub(crate) async fn reseal(db: &Db, key: &MasterKey) -> anyhow::Result<u64> {
    let mut total = 0;
    for column in SEALED {
        // An edit that read its row before a pass can write the old bytes back, so go on until a pass finds none.
        while let found @ 1.. = reseal_column(db, key, column).await? {
            total += found;
        }
    }
    settings::put(db, SETTING, &mark(key)).await?;
    Ok(total)
}

async fn reseal_column(db: &Db, key: &MasterKey, [table, column, owner]: [&str; 3]) -> anyhow::Result<u64> {
    let read = format!(
        "SELECT id, {owner}, {column} FROM {table} WHERE {column} IS NOT NULL AND id > $1 ORDER BY id LIMIT $2"
    );
    let write = format!("UPDATE {table} SET {column} = $3 WHERE id = $1 AND {column} = $2");
    // The nil id sorts before every other.
    let mut after = Uuid::nil();
    let mut found = 0;
    loop {
        let rows = db.query_all_raw(sql(&read, [after.into(), BATCH.into()])).await?;
        if rows.is_empty() {
            return Ok(found);
        }
        for row in rows {
            let (id, owner, sealed): (Uuid, Uuid, Vec<u8>) = row.try_get_many_by_index()?;
            if key.decrypt(owner, &sealed).is_none() {
                let secret =
                    key.open(owner, &sealed).ok().with_context(|| format!("neither key opens {table} {id}"))?;
                db.execute_raw(sql(&write, [id.into(), sealed.into(), key.seal(owner, &secret).into()])).await?;
                found += 1;
            }
            after = id;
        }
    }
}
