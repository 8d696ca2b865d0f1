//! `tools/call`: starts a turn or answers a form. Also the two messages with which a session's client reaches a call
//! that is under way, perhaps on another replica.

use std::sync::Arc;

use actix_web::HttpResponse;
use actix_web::web::Data;
use uuid::Uuid;

use super::agents::Agents;
use super::client::Client;
use super::elicitation::Asked;
use super::rpc::{self, Request};
use super::stream::Call;
use super::tools::Arguments;
use super::{result, tasks};
use crate::api::app::App;
use crate::base::error::{Code, Error, Result};
use crate::base::json::{self, RawJson};
use crate::base::telemetry::request_trace;
use crate::engine::SendRequest;
use crate::engine::watch::Watch;
use crate::features::access::Access;
use crate::model::end_user;
use crate::protocol::{Message, Part, Role, hitl};

pub(super) async fn serve(
    app: &Data<App>,
    agents: &Agents,
    mut client: Client,
    Request { id, params, .. }: Request,
    takes_stream: bool,
) -> Result<HttpResponse> {
    let [name, arguments, state, responses, meta] =
        params.pick(["name", "arguments", "requestState", "inputResponses", "_meta"]);
    let access = agents.of_tool(app, &json::typed::<String>(name, "name")?).await?;
    // In a session, a form travels on the call's stream.
    client.elicits &= client.is_stateless() || takes_stream;
    let tag = client.tag_of(&id);
    let respond = |result| HttpResponse::Ok().json(rpc::success(&id, client.finish(result)));

    let arguments = match json::off_thread(arguments.text().len(), move || Arguments::read(arguments)).await {
        Ok(arguments) => arguments,
        Err(error) => {
            // A caller whose access has ended is told that, and not what is wrong with its request.
            app.engine.authorize(&access).await?;
            return Ok(respond(result::of_refusal(&error)));
        }
    };
    let request_id = arguments.request_id.as_ref().map(|id| request_trace::client_id(id.as_bytes()));
    let started = if state.is_null() && responses.is_null() {
        send(app, access, &client, arguments, tag, &meta).await
    } else {
        resume(app, &access, &state, &responses, &request_id).await
    };
    let watch = match started {
        Ok(watch) => watch,
        Err(error) if is_for_the_model(&error) => return Ok(respond(result::of_refusal(&in_our_terms(error)))),
        Err(error) => return Err(error),
    };
    if client.takes_tasks {
        return Ok(respond(tasks::created(&watch)));
    }
    let progress_token = Some(meta.get("progressToken")).filter(rpc::is_id).map(|token| token.detached());
    let call = Call { app: app.clone(), client, id, tag, request_id, progress_token };
    if takes_stream { Ok(call.stream(watch)) } else { call.wait(watch).await }
}

async fn send(
    app: &App,
    access: Arc<Access>,
    client: &Client,
    arguments: Arguments,
    tag: Option<Uuid>,
    meta: &RawJson,
) -> Result<Watch> {
    let Arguments { message, context_id, request_id } = arguments;
    // One key can serve many people, and every result gives its `context_id`. So words alone carry on nobody's task.
    let knows_resends = context_id.is_some();
    let mut message = Message { context_id, ..Message::new(Role::User, vec![Part::text(message)]) };
    if let Some(tag) = tag {
        message.message_id = format!("{tag}.{}", message.message_id);
    }
    let mut request = app.engine.request_in_thread(&access, message).await?;
    request.takes_hitl = client.elicits;
    request.knows_resends = knows_resends;
    request.name_end_user("_meta.portico/user", &meta.get(end_user::KEY));
    if let Some(request_id) = request_id {
        request.request_ids.client = Some(request_trace::client_id(request_id.as_bytes()));
        request.request_id = Some(request_id.into_bytes());
    }
    app.engine.send(access, request).await
}

/// The call comes again, with the form filled in. Its `request_id` is the first attempt's, so it marks no retry here.
async fn resume(
    app: &App,
    access: &Access,
    state: &RawJson,
    responses: &RawJson,
    request_id: &Option<String>,
) -> Result<Watch> {
    let caller = app.engine.authorize(access).await?;
    let asked = Asked::open(app, caller.caller_id, "requestState", state)?;
    let task = app.engine.get(&caller, &asked.task_id.to_string()).await?;
    let request_of = |reply| {
        let mut request = SendRequest::of(reply);
        request.request_ids.client = request_id.clone().or(request.request_ids.client);
        request
    };
    asked.answer(app, &caller, &task, responses.find(&asked.key()), request_of).await
}

/// Whether a refusal is a tool's error, which hosts show to their model and user. Any other keeps its HTTP status, on
/// which clients sign in again or wait.
fn is_for_the_model(error: &Error) -> bool {
    let is_in_protocol = matches!(error.field.as_deref(), Some("requestState" | "inputResponses"));
    matches!(error.code.http_status(), 400 | 409) && !is_in_protocol
}

/// The engine's errors name A2A's fields.
fn in_our_terms(error: Error) -> Error {
    if error.code == Code::RequestIdReused {
        return Error::new(
            error.code,
            "This request_id was already used with other arguments. Give each message its own.",
        );
    }
    if error.field.as_deref() == Some(hitl::FIELD) {
        let problem = "this conversation waits for an approval, which only the user can give, in the form that was \
                       sent. Leave it out to start another";
        return Error::invalid("context_id", problem);
    }
    error.moved("message.contextId", "context_id")
}

/// A session's response to a form. The call that sent the form follows the task, and so sees what comes of it.
pub(super) async fn take_response(app: &App, agents: &Agents, id: &RawJson, response: RawJson) -> Result<()> {
    let asked = Asked::open(app, agents.caller_id(), "id", id)?;
    let task_id = asked.task_id.to_string();
    let caller = app.engine.authorize(&*agents.of_task(app, &task_id).await?).await?;
    let task = app.engine.get(&caller, &task_id).await?;
    match asked.answer(app, &caller, &task, Some(response), SendRequest::of).await {
        // The client could not show the form, or filled it in wrongly. It will not try again, and its call still waits.
        Err(error) if error.code == Code::InvalidParams => app.engine.cancel(&caller, &task_id).await.map(drop),
        answered => answered.map(drop),
    }
}

/// A session's `notifications/cancelled`. One for a request that is unknown, or is over, is ignored.
pub(super) async fn cancel(app: &App, agents: &Agents, client: &Client, params: &RawJson) -> Result<()> {
    let Some(tag) = client.tag_of(&params.get("requestId")) else { return Ok(()) };
    let found = app.engine.open_turn_by_message(agents.caller_id(), agents.ids(), &tag.to_string()).await?;
    if let Some((task_id, request_id)) = found {
        let caller = app.engine.authorize(&*agents.of_task(app, &task_id.to_string()).await?).await?;
        app.engine.cancel_unless_retried(Arc::clone(&caller), task_id, request_id);
    }
    Ok(())
}
