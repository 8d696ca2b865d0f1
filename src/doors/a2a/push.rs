//! The push config methods, in both versions' shapes. A reply never holds a token or credentials.

use serde::Deserialize;
use serde_json::{Value, json};

use crate::base::error::{Code, Error, Result};
use crate::base::json::{self, RawJson};
use crate::base::secrets::Secret;
use crate::engine::push::NewPush;
use crate::engine::{Authorized, Engine};
use crate::protocol::incoming::given;
use crate::protocol::version::Version;
use crate::store::entity::webhook_endpoint;

#[derive(Deserialize)]
#[serde(expecting = "a push notification config")]
struct ConfigFields {
    id: Option<String>,
    url: String,
    token: Option<Secret>,
    authentication: Option<Authentication>,
}

#[derive(Default, Deserialize)]
#[serde(expecting = "an object")]
struct Authentication {
    scheme: Option<String>,
    /// The 0.3 spelling.
    schemes: Option<Vec<String>>,
    credentials: Option<Secret>,
}

pub(super) fn read_config(config: RawJson, version: Version) -> Result<NewPush> {
    let ConfigFields { id, url, token, authentication } = json::typed(config, "pushNotificationConfig")?;
    let Authentication { scheme, schemes, credentials } = authentication.unwrap_or_default();
    let scheme = given(scheme.or_else(|| schemes?.into_iter().next()));
    Ok(NewPush { name: given(id), url, version, token, scheme, credentials })
}

/// 1.0 names a task by `taskId` and a config by `id`. In 0.3, `id` is the task.
#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct PushParams {
    id: Option<String>,
    #[serde(alias = "task_id")]
    task_id: Option<String>,
    #[serde(alias = "configId")]
    push_notification_config_id: Option<String>,
    #[serde(alias = "config")]
    push_notification_config: Option<RawJson>,
}

impl PushParams {
    /// The task's id, and the config's if there is one.
    fn ids(&self) -> Result<(String, Option<String>)> {
        let id = given(self.id.clone());
        let config_id = given(self.push_notification_config_id.clone());
        match (given(self.task_id.clone()), id) {
            (Some(task_id), id) => Ok((task_id, config_id.or(id))),
            (None, Some(task_id)) => Ok((task_id, config_id)),
            (None, None) => Err(Error::invalid("taskId", "is required")),
        }
    }
}

fn write(endpoint: &webhook_endpoint::Model, version: Version) -> Value {
    let mut config = json!({"id": endpoint.name, "url": endpoint.url});
    if let Some(scheme) = &endpoint.scheme {
        config["authentication"] =
            if version == Version::V1 { json!({"scheme": scheme}) } else { json!({"schemes": [scheme]}) };
    }
    if version == Version::V03 {
        config = json!({"pushNotificationConfig": config});
    }
    config["taskId"] = json!(endpoint.task_id);
    config
}

pub(crate) async fn set(engine: &Engine, caller: &Authorized, version: Version, params: RawJson) -> Result<Value> {
    let fields: PushParams = json::typed(params.clone(), "params")?;
    let (task_id, _) = fields.ids()?;
    let new = read_config(fields.push_notification_config.unwrap_or(params), version)?;
    Ok(write(&engine.set_push(caller, &task_id, new).await?, version))
}

/// Without a config's id, gives the task's first.
pub(crate) async fn get(engine: &Engine, caller: &Authorized, version: Version, params: RawJson) -> Result<Value> {
    let (task_id, name) = json::typed::<PushParams>(params, "params")?.ids()?;
    let configs = engine.push_configs(caller, &task_id).await?;
    let found = configs.iter().find(|config| name.as_ref().is_none_or(|name| config.name == *name));
    found.map(|config| write(config, version)).ok_or_else(|| Error::new(Code::TaskNotFound, "No such push config."))
}

/// A task has at most ten, so there is only ever one page.
pub(crate) async fn list(engine: &Engine, caller: &Authorized, version: Version, params: RawJson) -> Result<Value> {
    let (task_id, _) = json::typed::<PushParams>(params, "params")?.ids()?;
    let configs: Value =
        engine.push_configs(caller, &task_id).await?.iter().map(|config| write(config, version)).collect();
    Ok(if version == Version::V1 { json!({"configs": configs, "nextPageToken": ""}) } else { configs })
}

/// The older `pushNotification/delete` names no config, and deletes them all.
pub(crate) async fn delete(engine: &Engine, caller: &Authorized, version: Version, params: RawJson) -> Result<Value> {
    let (task_id, name) = json::typed::<PushParams>(params, "params")?.ids()?;
    if name.is_none() && version == Version::V1 {
        return Err(Error::invalid("id", "is required, beside `taskId`"));
    }
    engine.delete_push(caller, &task_id, name.as_deref()).await?;
    Ok(if version == Version::V1 { json!({}) } else { Value::Null })
}
