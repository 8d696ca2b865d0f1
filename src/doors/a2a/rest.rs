//! The HTTP+JSON binding of 1.0.

use actix_web::http::Method as HttpMethod;
use actix_web::http::header::{Accept, Header, VARY};
use actix_web::web::Data;
use actix_web::{HttpMessage, HttpRequest, HttpResponse, HttpResponseBuilder, delete, get, post};
use futures_util::StreamExt;
use serde_json::Value;
use utoipa::{IntoParams, ToSchema};

use super::headers::Headers;
use super::operations::{OperationResult, Operations};
use super::params;
use crate::api::app::App;
use crate::base::error::{Error, Result};
use crate::base::http::body::Body;
use crate::base::http::routes::Routes;
use crate::base::http::{PathParams, credential, in_path, problem, sse};
use crate::base::json::{self, RawJson};
use crate::protocol::envelope::{Call, Method};
use crate::protocol::status;
use crate::protocol::version::Version;

const MEDIA_TYPES: [&str; 2] = ["application/json", "application/a2a+json"];

/// `google.rpc.Status`, under `error`.
#[derive(ToSchema)]
#[expect(dead_code, reason = "it is only for the OpenAPI document")]
pub(crate) struct RestError {
    #[schema(value_type = Object)]
    pub(crate) error: Value,
}

#[derive(IntoParams)]
#[into_params(parameter_in = Query, rename_all = "camelCase")]
#[expect(dead_code, reason = "it is only for the OpenAPI document")]
pub(crate) struct HistoryQuery {
    /// At most this many of each task's latest messages.
    pub(crate) history_length: Option<u32>,
}

#[derive(IntoParams)]
#[into_params(parameter_in = Query, rename_all = "camelCase")]
#[expect(dead_code, reason = "it is only for the OpenAPI document")]
pub(crate) struct ListQuery {
    pub(crate) context_id: Option<String>,
    /// Such as `TASK_STATE_WORKING`.
    pub(crate) status: Option<String>,
    #[param(value_type = Option<params::PageSize>, inline)]
    pub(crate) page_size: Option<u32>,
    pub(crate) page_token: Option<String>,
    pub(super) status_timestamp_after: Option<chrono::DateTime<chrono::Utc>>,
    pub(super) include_artifacts: Option<bool>,
}

macro_rules! routes {
    ($($(#[$doc:meta])* $name:ident: $method:ident, $verb:ident $path:literal -> $media:literal [$($more:tt)*];)*) => {
        pub(crate) fn configure(routes: &mut Routes) {
            $(routes.service($name);)*
        }

        $(
            $(#[$doc])*
            #[utoipa::path(tag = "a2a", security(("key" = []), ("jwt" = [])), $($more)*, responses(
                (status = 200, content((Object = $media))),
                (status = "default", body = RestError, description = "A protocol error or a refusal."),
            ))]
            #[$verb($path)]
            async fn $name(app: Data<App>, path: PathParams, body: Body) -> HttpResponse {
                serve(&app, &path, Method::$method, body).await
            }
        )*
    };
}

// `{task}` alone would also match `{task}:subscribe`, so its route comes after those with a verb.
routes! {
    /// Send a message
    rest_send: Send, post "/api/v1/a2a/agents/{slug}/message:send" -> "application/json"
        [params(in_path::Slug), request_body = Object];
    /// Send a message, and stream its task
    rest_stream: Stream, post "/api/v1/a2a/agents/{slug}/message:stream" -> "text/event-stream"
        [params(in_path::Slug), request_body = Object];
    /// Cancel a task
    rest_cancel: Cancel, post "/api/v1/a2a/agents/{slug}/tasks/{task}:cancel" -> "application/json"
        [params(in_path::Slug, in_path::Task)];
    /// Follow a task, after `Last-Event-ID` if that is given
    rest_subscribe: Subscribe, post "/api/v1/a2a/agents/{slug}/tasks/{task}:subscribe" -> "text/event-stream"
        [params(in_path::Slug, in_path::Task)];
    /// Follow a task. The specification's text has POST, and its proto file has GET.
    rest_subscribe_by_get: Subscribe, get "/api/v1/a2a/agents/{slug}/tasks/{task}:subscribe" -> "text/event-stream"
        [params(in_path::Slug, in_path::Task)];
    /// One task
    rest_get: Get, get "/api/v1/a2a/agents/{slug}/tasks/{task}" -> "application/json"
        [params(in_path::Slug, in_path::Task, HistoryQuery)];
    /// The caller's tasks, most recently changed first
    rest_list: List, get "/api/v1/a2a/agents/{slug}/tasks" -> "application/json"
        [params(in_path::Slug, ListQuery, HistoryQuery)];
    /// Add a push config to a task
    rest_set_push: SetPush,
        post "/api/v1/a2a/agents/{slug}/tasks/{task}/pushNotificationConfigs" -> "application/json"
        [params(in_path::Slug, in_path::Task), request_body = Object];
    /// A task's push configs
    rest_list_push: ListPush, get "/api/v1/a2a/agents/{slug}/tasks/{task}/pushNotificationConfigs" -> "application/json"
        [params(in_path::Slug, in_path::Task)];
    /// One push config
    rest_get_push: GetPush,
        get "/api/v1/a2a/agents/{slug}/tasks/{task}/pushNotificationConfigs/{config}" -> "application/json"
        [params(in_path::Slug, in_path::Task, in_path::Config)];
    /// Delete a push config
    rest_delete_push: DeletePush,
        delete "/api/v1/a2a/agents/{slug}/tasks/{task}/pushNotificationConfigs/{config}" -> "application/json"
        [params(in_path::Slug, in_path::Task, in_path::Config)];
    /// The extended card
    rest_extended_card: ExtendedCard, get "/api/v1/a2a/agents/{slug}/extendedAgentCard" -> "application/json"
        [params(in_path::Slug)];
}

async fn serve(app: &App, path: &PathParams, method: Method, body: Body) -> HttpResponse {
    let request = &path.0;
    let operations = Operations::new(app, Headers::of(request));
    let answer = async {
        let access = app.gate.identify(credential(request), path.text("slug")).await?;
        let call = read_params(request, body).await.map(|params| Call { method, version: Version::V1, params });
        operations.perform(access, call).await
    };
    let reply = |mut response: HttpResponseBuilder, body: String| {
        response.content_type(media_type(request)).insert_header((VARY, "Accept")).body(body)
    };
    let response = match answer.await {
        Ok(OperationResult::Sent(item)) => reply(HttpResponse::Ok(), json::text(&item)),
        Ok(OperationResult::Document(document)) => reply(HttpResponse::Ok(), document.to_string()),
        Ok(OperationResult::Stream(updates)) => sse::response(updates.map(|(seq, update)| match update {
            Ok(update) => sse::event(seq, &update.item),
            Err(error) => sse::error_event(seq, &status::as_json(&error)),
        })),
        Err(error) => reply(problem::refusal(&error), status::as_json(&error).to_string()),
    };
    operations.headers.echo_extensions(response)
}

#[derive(serde::Deserialize)]
struct PathIds {
    task: Option<String>,
    config: Option<String>,
}

/// The body or the query, with the path's ids replacing any that it gives.
async fn read_params(request: &HttpRequest, body: Body) -> Result<RawJson> {
    let mut params = match *request.method() {
        HttpMethod::POST => body.object().await?,
        _ => params::from_query(request.query_string()),
    };
    let PathIds { task, config } = request.match_info().load().map_err(|error| Error::invalid("path", error))?;
    if let Some(task_id) = task {
        params.remove("task_id");
        // `id` names a task, except where it names a push config.
        if !request.path().contains("/pushNotificationConfigs") {
            params.remove("id");
        }
        params.insert("taskId", RawJson::of(&task_id));
        if let Some(config_id) = config {
            params.insert("id", RawJson::of(&config_id));
        }
    }
    Ok(params.into())
}

/// The one that the client prefers. If it has no preference, the one that it wrote in.
fn media_type(request: &HttpRequest) -> &'static str {
    let accepted = Accept::parse(request).map(|accept| accept.ranked()).unwrap_or_default();
    let mut named = accepted.iter().map(|media| media.essence_str()).chain([request.content_type()]);
    named.find_map(|name| MEDIA_TYPES.into_iter().find(|ours| *ours == name)).unwrap_or(MEDIA_TYPES[0])
}
