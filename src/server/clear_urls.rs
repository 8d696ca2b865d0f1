//! Seals the URLs that an earlier version stored in the clear. A migration cannot, since it has no key.
//!
//! It runs at every start, because a replica of that version may still have been writing during the last one. Each
//! write applies only if the row is as it was read.

use sea_orm::ConnectionTrait;
use serde_json::Value;
use uuid::Uuid;

use crate::base::error::Result;
use crate::base::secrets::MasterKey;
use crate::base::secrets::urls::{self, StoredUrl};
use crate::features::webhooks::credentials::Credentials;
use crate::model::agent::remote::RemoteSecrets;
use crate::model::agent::spec::RuntimeSpec;
use crate::model::ids::{AgentId, AuditEntryId, WebhookEndpointId};
use crate::store::{Db, json_param, json_rows, settings, sql};

const AUDIT_DONE: &str = "audit_urls_hidden";

pub(super) async fn seal_all(db: &Db, key: &MasterKey) -> Result<()> {
    seal_column(db, key, "connector", "url").await?;
    seal_column(db, key, "provider", "base_url").await?;
    seal_remote_agents(db, key).await?;
    seal_webhooks(db, key).await?;
    // The log is too long to read at every start.
    if settings::get::<bool>(db, AUDIT_DONE).await?.is_none() {
        hide_in_audit_log(db, "connector", "url").await?;
        hide_in_audit_log(db, "provider", "base_url").await?;
        settings::put(db, AUDIT_DONE, &true).await?;
    }
    Ok(())
}

async fn seal_column(db: &Db, key: &MasterKey, table: &str, column: &str) -> Result<()> {
    let read = format!("SELECT json_build_array(id, {column})::text FROM {table}");
    let write = format!("UPDATE {table} SET {column} = $3, sealed_url = $4 WHERE id = $1 AND {column} = $2");
    for (id, url) in json_rows::<(Uuid, String)>(db, sql(&read, [])).await? {
        if let StoredUrl { shown, sealed: Some(sealed) } = StoredUrl::new(key, id, &url) {
            db.execute_raw(sql(&write, [id.into(), url.into(), shown.into(), sealed.into()])).await?;
        }
    }
    Ok(())
}

async fn seal_remote_agents(db: &Db, key: &MasterKey) -> Result<()> {
    const READ: &str = "SELECT id, version, runtime, sealed_secrets FROM agent WHERE runtime ->> 'kind' = 'remote'";
    const WRITE: &str = "UPDATE agent SET runtime = $3::jsonb, sealed_secrets = $4, version = version + 1 WHERE id = $1 AND version = $2";
    for row in db.query_all_raw(sql(READ, [])).await? {
        let (id, version, runtime, sealed): (AgentId, i32, Value, Option<Vec<u8>>) = row.try_get_many_by_index()?;
        let Ok(RuntimeSpec::Remote(mut spec)) = serde_json::from_value(runtime) else { continue };
        let Ok(mut secrets) = RemoteSecrets::open(key, id, sealed.as_deref()) else { continue };
        let before = spec.clone();
        spec.hide_urls(&mut secrets);
        if spec != before {
            let runtime = json_param(&RuntimeSpec::Remote(spec));
            db.execute_raw(sql(WRITE, [id.into(), version.into(), runtime, secrets.seal(key, id).into()])).await?;
        }
    }
    Ok(())
}

/// An organization's own. A push config is read only by the caller who set it.
async fn seal_webhooks(db: &Db, key: &MasterKey) -> Result<()> {
    const READ: &str = "SELECT id, url, sealed_for, sealed_credentials FROM webhook_endpoint WHERE task_id IS NULL";
    const WRITE: &str = "
        UPDATE webhook_endpoint SET url = $4, sealed_credentials = $5
        WHERE id = $1 AND url = $2 AND sealed_credentials IS NOT DISTINCT FROM $3";
    for row in db.query_all_raw(sql(READ, [])).await? {
        let (id, url, owner, sealed): (WebhookEndpointId, String, Uuid, Option<Vec<u8>>) =
            row.try_get_many_by_index()?;
        let shown = urls::shown(&url);
        if shown != url
            && let Ok(mut credentials) = Credentials::open(key, owner, sealed.as_deref())
        {
            credentials.url = Some(url.clone());
            let resealed = credentials.seal(key, owner);
            db.execute_raw(sql(WRITE, [id.into(), url.into(), sealed.into(), shown.into(), resealed.into()])).await?;
        }
    }
    Ok(())
}

async fn hide_in_audit_log(db: &Db, subject: &str, field: &str) -> Result<()> {
    let read = format!(
        "SELECT json_build_array(id, detail ->> '{field}')::text FROM audit_entry
        WHERE action LIKE '{subject}.%' AND detail ->> '{field}' IS NOT NULL"
    );
    let write = format!("UPDATE audit_entry SET detail = detail || jsonb_build_object('{field}', $2) WHERE id = $1");
    for (id, url) in json_rows::<(AuditEntryId, String)>(db, sql(&read, [])).await? {
        let shown = urls::shown(&url);
        if shown != url {
            db.execute_raw(sql(&write, [id.into(), shown.into()])).await?;
        }
    }
    Ok(())
}
