//! Listing, reading and deleting conversations.

mod activity;
pub(crate) mod awaited;

use actix_web::web::{Data, Json};
use actix_web::{HttpResponse, delete, get};
use chrono::{DateTime, Utc};
use sea_orm::{ColumnTrait, ConnectionTrait, EntityTrait, QueryFilter, QueryTrait, Select};
use serde::{Deserialize, Serialize};
use serde_json::json;
use utoipa::{IntoParams, ToSchema};

use super::app::App;
use super::extract::InOrg;
use crate::base::error::{Error, Result};
use crate::base::http::listing::{Page, Paging, Query};
use crate::base::http::problem::Problem;
use crate::base::http::routes::Routes;
use crate::base::http::{PathParams, in_path, no_content};
use crate::engine::erasure;
use crate::features::agents;
use crate::features::auth::permission::{Converse, ManageConversations};
use crate::features::conversations::privacy::Viewer;
use crate::features::conversations::turns;
use crate::features::conversations::turns::Turn;
use crate::model::audit::AuditAction;
use crate::model::enums::Source;
use crate::model::ids::{CallerId, ConversationId, OrgId};
use crate::store::entity::caller;
use crate::store::entity::conversation::{Column, Entity, Model};

pub(crate) fn configure(routes: &mut Routes) {
    routes.service(list_conversations).service(get_conversation).service(list_turns).service(delete_conversation);
    routes.configure(activity::configure);
}

#[derive(Serialize, ToSchema)]
struct Conversation {
    #[schema(value_type = Uuid)]
    id: ConversationId,
    /// An A2A title starts with `A2A · `.
    title: String,
    source: Source,
    /// A slug.
    agent: String,
    agent_name: String,
    /// The id of a key, a member, or a JWT's issuer, actor and user.
    #[schema(value_type = Uuid)]
    caller: CallerId,
    #[serde(flatten)]
    caller_details: caller::Details,
    context_id: String,
    /// It is a sub-agent's side of another conversation, which nobody can write to.
    delegated: bool,
    created_at: DateTime<Utc>,
}

async fn describe(app: &App, org_id: OrgId, page: Page<Model>) -> Result<Page<Conversation>> {
    let agents = agents::labels(&app.db, org_id, page.items.iter().map(|row| row.agent_id)).await?;
    let callers = caller::details(&app.db, org_id, page.items.iter().map(|row| row.caller_id)).await?;
    Ok(page.map(|row| Conversation {
        id: row.id,
        title: row.title,
        source: row.source,
        agent: agents[&row.agent_id].slug.clone(),
        agent_name: agents[&row.agent_id].name.clone(),
        caller: row.caller_id,
        caller_details: callers[&row.caller_id].clone(),
        context_id: row.context_id,
        delegated: row.delegated,
        created_at: row.created_at,
    }))
}

pub(super) fn viewer_of<P>(org: &InOrg<P>) -> Viewer {
    Viewer::new(org.id, org.principal.caller_id(), org.rights)
}

fn readable<P>(org: &InOrg<P>) -> Select<Entity> {
    Entity::find().filter(Column::OrgId.eq(org.id)).filter(viewer_of(org).readable())
}

async fn find_in_path<P>(db: &impl ConnectionTrait, org: &InOrg<P>, path: &PathParams) -> Result<Model> {
    let id: ConversationId = path.id("conversation", "conversation")?;
    readable(org).filter(Column::Id.eq(id)).one(db).await?.ok_or_else(|| Error::not_found("conversation"))
}

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
#[serde(deny_unknown_fields)]
struct ConversationFilter {
    /// A slug.
    agent: Option<String>,
    #[param(inline)]
    source: Option<Source>,
    #[param(value_type = Option<Uuid>)]
    caller: Option<CallerId>,
}

/// The conversations, newest first
#[utoipa::path(
    tag = "conversations",
    params(in_path::Org, ConversationFilter, Paging),
    responses((status = 200, body = Page<Conversation>), Problem),
)]
#[get("/api/v1/orgs/{org}/conversations")]
async fn list_conversations(app: Data<App>, org: InOrg<Converse>, query: Query) -> Result<Json<Page<Conversation>>> {
    let (paging, filter) = query.filtered::<ConversationFilter>()?;
    let agent_id = agents::id_for_filter(&app.db, Some(org.id), filter.agent).await?;
    let conversations = readable(&org)
        .apply_if(agent_id, |all, id| all.filter(Column::AgentId.eq(id)))
        .apply_if(filter.source, |all, source| all.filter(Column::Source.eq(source)))
        .apply_if(filter.caller, |all, caller| all.filter(Column::CallerId.eq(caller)));
    let page = paging.newest_first::<ConversationId, _>(&app.db, conversations, Column::Id).await?;
    Ok(Json(describe(&app, org.id, page).await?))
}

/// One conversation
#[utoipa::path(
    tag = "conversations",
    params(in_path::Org, in_path::Conversation),
    responses((status = 200, body = Conversation), Problem),
)]
#[get("/api/v1/orgs/{org}/conversations/{conversation}")]
async fn get_conversation(app: Data<App>, org: InOrg<Converse>, path: PathParams) -> Result<Json<Conversation>> {
    let one = Page { items: vec![find_in_path(&app.db, &org, &path).await?], next_cursor: None };
    Ok(Json(describe(&app, org.id, one).await?.items.remove(0)))
}

/// A conversation's turns, oldest first
#[utoipa::path(
    tag = "conversations",
    params(in_path::Org, in_path::Conversation, Paging),
    responses((status = 200, body = Page<Turn>), Problem),
)]
#[get("/api/v1/orgs/{org}/conversations/{conversation}/turns")]
async fn list_turns(app: Data<App>, org: InOrg<Converse>, path: PathParams, query: Query) -> Result<Json<Page<Turn>>> {
    let conversation = find_in_path(&app.db, &org, &path).await?;
    Ok(Json(turns::page(&app.db, conversation.id, &query.paging()?).await?))
}

/// Delete a conversation and its tasks
///
/// The tasks that those delegated go too. Its usage and charges stay, and so does who decided its approvals.
#[utoipa::path(tag = "conversations", params(in_path::Org, in_path::Conversation), responses((status = 204), Problem))]
#[delete("/api/v1/orgs/{org}/conversations/{conversation}")]
async fn delete_conversation(
    app: Data<App>,
    org: InOrg<ManageConversations>,
    path: PathParams,
) -> Result<HttpResponse> {
    let change = org.change(&app.db).await?;
    let conversation = find_in_path(&change.txn, &org, &path).await?;
    erasure::conversations::delete(&change.txn, org.id, conversation.id).await?;
    change.record(AuditAction::ConversationDeleted, conversation.id, json!({})).await?;
    change.commit().await?;
    Ok(no_content())
}
