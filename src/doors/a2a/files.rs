//! Serves a remote agent's files to the caller of the task that made them, through whichever door that caller came.

use actix_web::http::header::{CONTENT_DISPOSITION, CONTENT_SECURITY_POLICY};
use actix_web::web::Data;
use actix_web::{HttpResponse, get};
use sea_orm::{ColumnTrait, FromQueryResult, QueryFilter};
use utoipa_actix_web::service_config::ServiceConfig;

use crate::api::app::App;
use crate::base::error::{Code, Error, Result};
use crate::base::http::{PathParams, credential};
use crate::base::outbound;
use crate::base::secrets::{self, Secret};
use crate::features::access::JwtEndpoint;
use crate::features::access::gate::credentials_required;
use crate::features::agents;
use crate::features::auth::logins;
use crate::features::auth::permission::{Converse, ManageConversations, OrgRights};
use crate::model::ids::{AgentId, CallerId, ConversationId, OrgId, TaskId};
use crate::runtime::remote::files::{self, MAX_FILE_BYTES, Source};
use crate::store::entity::agent;
use crate::store::sql;

pub fn configure(config: &mut ServiceConfig) {
    config.service(get_task_file);
}

#[derive(FromQueryResult)]
struct TaskOwners {
    org_id: OrgId,
    agent_id: AgentId,
    caller_id: CallerId,
    conversation_id: ConversationId,
    /// Under delegation, the caller has access only to the agent that it called.
    root_agent_id: AgentId,
    root_slug: String,
}

/// A file that a remote agent's task links to
///
/// It is served to the task's caller, and to the organization's owners and admins, for as long as the task is kept.
#[utoipa::path(tag = "a2a", security(("key" = []), ("jwt" = [])), responses(
    (status = 200, description = "The file, as an attachment.", content_type = "*/*"),
))]
#[get("/api/v1/a2a/tasks/{task}/files/{file}")]
async fn get_task_file(app: Data<App>, path: PathParams) -> Result<HttpResponse> {
    // The path names no organization, so the task says whose it is, and `may_read` checks the caller against that.
    const FIND: &str = "
        SELECT t.org_id, agent_id, caller_id, conversation_id, root_agent_id, a.slug AS root_slug
        FROM task t JOIN agent a ON a.id = root_agent_id WHERE t.id = $1 AND (open OR due_at > now())";
    let missing = || Error::not_found("file");
    let credential = credential(&path.0).ok_or_else(credentials_required)?;
    let task_id = path.id::<TaskId>("task", "file")?;
    let task = TaskOwners::find_by_statement(sql(FIND, [task_id.into()])).one(&app.db).await?.ok_or_else(missing)?;
    match may_read(&app, credential, &task).await {
        Ok(true) => {}
        Err(error) if !matches!(error.code, Code::NotFound | Code::Forbidden) => return Err(error),
        _ => return Err(missing()),
    }
    let agent = agents::of_org(task.org_id).filter(agent::Column::Id.eq(task.agent_id)).one(&app.db).await?;
    let agent = agent.ok_or_else(missing)?;
    let source = Source { agent: &agent, task_id, conversation_id: task.conversation_id };
    let file = files::fetch(source, path.text("file"), &app.services).await?;

    let mut response = HttpResponse::Ok();
    let media_type = file.headers().get("content-type").and_then(|value| value.to_str().ok());
    response.content_type(media_type.unwrap_or("application/octet-stream"));
    // The agent chose the bytes and their type, and the console is on this origin.
    response.insert_header((CONTENT_DISPOSITION, "attachment")).insert_header((CONTENT_SECURITY_POLICY, "sandbox"));
    if let Some(encoding) = file.headers().get("content-encoding").and_then(|value| value.to_str().ok()) {
        response.insert_header(("content-encoding", encoding));
    }
    if let Some(bytes) = file.content_length() {
        response.no_chunking(bytes);
    }
    Ok(response.streaming(outbound::bounded_stream(file, MAX_FILE_BYTES)))
}

async fn may_read(app: &App, credential: Secret, task: &TaskOwners) -> Result<bool> {
    if credential.expose().starts_with(logins::TOKEN_PREFIX) {
        let user = logins::find(&app.db, credential.hash()).await?.user;
        let standing = OrgRights::of(&app.db, &user, task.org_id).await?;
        let is_own_task = CallerId::of_member(user.id) == task.caller_id;
        return Ok(standing.has::<ManageConversations>() || standing.has::<Converse>() && is_own_task);
    }
    let mut identified = app.gate.identify(Some(credential.clone()), &task.root_slug).await;
    let is_the_caller = |caller_id, agent_id| (caller_id, agent_id) == (task.caller_id, task.root_agent_id);
    if !credential.expose().starts_with(secrets::API_KEY_PREFIX)
        && !identified.as_ref().is_ok_and(|access| is_the_caller(access.caller_id, access.agent.id))
    {
        identified = app.gate.tokens.identify(Some(credential), JwtEndpoint::Channel).await.or(identified);
    }
    let caller = app.engine.authorize(&*identified?).await?;
    Ok(is_the_caller(caller.caller_id, caller.agent.id))
}
