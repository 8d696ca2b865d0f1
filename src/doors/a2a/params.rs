//! Each method's parameters, in either version's spelling. Unknown fields are ignored, as the specification asks.

use chrono::{DateTime, Utc};
use serde::Deserialize;
use serde_json::Value;

use crate::base::error::{Error, Result};
use crate::base::json::{self, RawJson, RawObject};
use crate::base::schema::{self, field_type};
use crate::base::validate;
use crate::engine::listing::TaskFilter;
use crate::model::state::State;
use crate::protocol::incoming::{AnyMessage, given};
use crate::protocol::{Message, TaskState, v03};

const DEFAULT_PAGE_SIZE: usize = 50;
const MAX_PAGE_SIZE: usize = 100;

field_type!(pub(crate) PageSize = schema::int32(1, MAX_PAGE_SIZE).default(Some(DEFAULT_PAGE_SIZE.into())));

/// ProtoJSON allows an integer to be written as a string, and Python writes some as `5.0`.
#[derive(Clone, Copy, Deserialize)]
#[serde(try_from = "RawJson")]
struct Count(usize);

impl TryFrom<RawJson> for Count {
    type Error = &'static str;

    fn try_from(value: RawJson) -> Result<Self, Self::Error> {
        let number = value.as_f64().or_else(|| value.as_string()?.parse().ok());
        let whole = number.filter(|number| number.fract() == 0.0 && (0.0..=f64::from(i32::MAX)).contains(number));
        whole.map(|number| Self(number as usize)).ok_or("must be a whole number, 0 or more")
    }
}

/// A query string as parameters. An empty value counts as left out.
pub(crate) fn from_query(query: &str) -> RawObject {
    let fields = url::form_urlencoded::parse(query.as_bytes()).filter(|(_, value)| !value.is_empty());
    let typed = fields.map(|(name, text)| {
        let value = match (&*name, text.to_ascii_lowercase().parse::<bool>()) {
            ("includeArtifacts" | "include_artifacts", Ok(flag)) => Value::Bool(flag),
            // An offset's `+` arrives as a space when it is typed into a URL.
            ("statusTimestampAfter" | "status_timestamp_after", _) => text.replace(' ', "+").into(),
            ("status", _) => text.parse::<u8>().map_or_else(|_| text.as_ref().into(), Value::from),
            _ => text.as_ref().into(),
        };
        (name, value)
    });
    typed.collect()
}

pub struct SendParams {
    pub message: Message,
    pub metadata: RawObject,
    pub reply: ReplyOptions,
    pub(super) push_config: Option<RawJson>,
}

/// How a send wants to be answered.
#[derive(Clone, Copy)]
pub struct ReplyOptions {
    /// Whether to wait until the task has finished or paused.
    pub(crate) blocking: bool,
    pub(crate) history_length: Option<usize>,
}

#[derive(Deserialize)]
struct SendFields {
    message: AnyMessage,
    configuration: Option<Configuration>,
    #[serde(default)]
    metadata: RawJson,
}

#[derive(Default, Deserialize)]
#[serde(rename_all = "camelCase", expecting = "an object")]
struct Configuration {
    #[serde(alias = "context_id")]
    context_id: Option<String>,
    #[serde(alias = "history_length")]
    history_length: Option<Count>,
    #[serde(alias = "return_immediately")]
    return_immediately: Option<bool>,
    blocking: Option<bool>,
    #[serde(alias = "pushNotificationConfig", alias = "task_push_notification_config")]
    task_push_notification_config: Option<RawJson>,
}

impl SendParams {
    pub fn read(params: RawJson) -> Result<Self> {
        let SendFields { message, configuration, metadata } = json::typed(params, "params")?;
        let mut message = Message::from(message);
        let configuration = configuration.unwrap_or_default();
        if let Some(context_id) = given(configuration.context_id)
            && *message.context_id.get_or_insert_with(|| context_id.clone()) != context_id
        {
            return Err(Error::invalid("configuration.contextId", "differs from message.contextId"));
        }
        Ok(Self {
            message,
            metadata: metadata.as_object().unwrap_or_default(),
            reply: ReplyOptions {
                blocking: configuration.return_immediately != Some(true) && configuration.blocking != Some(false),
                history_length: configuration.history_length.map(|count| count.0),
            },
            push_config: configuration.task_push_notification_config,
        })
    }
}

/// For get, cancel and subscribe.
pub struct TaskParams {
    pub id: String,
    pub(crate) history_length: Option<usize>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct TaskFields {
    id: Option<String>,
    #[serde(alias = "task_id")]
    task_id: Option<String>,
    #[serde(alias = "history_length")]
    history_length: Option<Count>,
}

impl TaskParams {
    pub fn read(params: RawJson) -> Result<Self> {
        let fields: TaskFields = json::typed(params, "params")?;
        let id = given(fields.id).or(given(fields.task_id)).ok_or_else(|| Error::invalid("id", "is required"))?;
        Ok(Self { id, history_length: fields.history_length.map(|count| count.0) })
    }
}

pub struct ListParams {
    pub filter: TaskFilter,
    pub(crate) history_length: Option<usize>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct ListFields {
    #[serde(alias = "context_id")]
    context_id: Option<String>,
    status: Option<RawJson>,
    #[serde(alias = "page_size")]
    page_size: Option<Count>,
    #[serde(alias = "page_token")]
    page_token: Option<String>,
    #[serde(alias = "history_length")]
    history_length: Option<Count>,
    #[serde(alias = "status_timestamp_after")]
    status_timestamp_after: Option<DateTime<Utc>>,
    #[serde(alias = "include_artifacts")]
    include_artifacts: Option<bool>,
}

impl ListParams {
    pub fn read(params: RawJson) -> Result<Self> {
        let fields: ListFields = json::typed(params, "params")?;
        let page_size = fields.page_size.map_or(DEFAULT_PAGE_SIZE, |count| count.0);
        let filter = TaskFilter {
            context_id: given(fields.context_id),
            state: fields.status.as_ref().map(read_state).transpose()?.flatten(),
            changed_since: fields.status_timestamp_after,
            page_size: validate::range("pageSize", page_size, 1, MAX_PAGE_SIZE)?,
            page_token: given(fields.page_token),
            with_artifacts: fields.include_artifacts.unwrap_or(false),
            also_agents: Vec::new(),
        };
        Ok(Self { filter, history_length: fields.history_length.map(|count| count.0) })
    }
}

/// `None` is the unspecified state, which filters nothing.
fn read_state(name: &RawJson) -> Result<Option<State>> {
    if let Ok(state) = json::typed::<TaskState>(name.clone(), "status") {
        return Ok(State::of(&state));
    }
    v03::state_named(name)
        .and_then(|state| State::of(&state))
        .map(Some)
        .ok_or_else(|| Error::invalid("status", "is not a task state, such as TASK_STATE_WORKING"))
}
