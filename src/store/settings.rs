//! The platform's named settings, each a JSON document.

use sea_orm::ConnectionTrait;
use serde::Serialize;
use serde::de::DeserializeOwned;

use super::{json_param, json_rows, sql};
use crate::base::error::Result;

pub(crate) async fn get<T: DeserializeOwned>(db: &impl ConnectionTrait, name: &str) -> Result<Option<T>> {
    Ok(json_rows(db, sql("SELECT value::text FROM platform_setting WHERE name = $1", [name.into()])).await?.pop())
}

pub(crate) async fn put(db: &impl ConnectionTrait, name: &str, value: &impl Serialize) -> Result<()> {
    let put =
        "INSERT INTO platform_setting VALUES ($1, $2::jsonb) ON CONFLICT (name) DO UPDATE SET value = excluded.value";
    db.execute_raw(sql(put, [name.into(), json_param(value)])).await?;
    Ok(())
}
