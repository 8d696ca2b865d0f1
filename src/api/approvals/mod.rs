//! Listing and deciding approval requests.

mod webhook;

use actix_web::web::{Data, Json};
use actix_web::{get, post};
use chrono::{DateTime, Utc};
use sea_orm::{
    ActiveEnum, ActiveModelTrait, ColumnTrait, ConnectionTrait, EntityTrait, ExprTrait, IntoActiveModel, QueryFilter,
    QueryTrait, Select,
};
use serde::{Deserialize, Serialize};
use serde_json::json;
use utoipa::{IntoParams, ToSchema};

use super::app::App;
use super::conversations::viewer_of;
use super::extract::InOrg;
use crate::base::error::{Code, Error, Result};
use crate::base::http::body::Body;
use crate::base::http::listing::{Page, Paging, Query};
use crate::base::http::problem::Problem;
use crate::base::http::routes::Routes;
use crate::base::http::{PathParams, in_path};
use crate::base::schema::{self, field_type};
use crate::base::{clock, validate};
use crate::engine::decisions;
use crate::features::agents;
use crate::features::auth::permission::{Converse, ManageConversations, Permission};
use crate::features::connectors::arguments::Arguments;
use crate::model::audit::AuditAction;
use crate::model::enums::{ApprovalStatus, Source};
use crate::model::ids::{ApprovalId, CallerId, ConversationId, OrgId, TaskId};
use crate::store::entity::approval::{Column, Entity, Model};
use crate::store::entity::caller;

const MAX_REASON_CHARS: usize = 2000;

field_type!(Reason = schema::text(MAX_REASON_CHARS));

pub(crate) fn configure(routes: &mut Routes) {
    routes.service(list_approvals).service(get_approval).service(decide_approval).configure(webhook::configure);
}

#[derive(Serialize, ToSchema)]
struct Approval {
    #[schema(value_type = Uuid)]
    id: ApprovalId,
    status: ApprovalStatus,
    /// The tool's MCP name, or a sub-agent's slug.
    tool: String,
    connector: Option<String>,
    /// Exactly what the tool will be called with. A number can have more digits than a double holds.
    #[schema(value_type = Object)]
    arguments: Arguments,
    /// The slug of the agent that wants to make the call.
    agent: String,
    agent_name: String,
    source: Source,
    #[schema(value_type = Uuid)]
    caller: CallerId,
    #[serde(flatten)]
    caller_details: caller::Details,
    /// The task that the caller sees.
    #[schema(value_type = Uuid)]
    task_id: TaskId,
    #[schema(value_type = Uuid)]
    conversation_id: ConversationId,
    reason: Option<String>,
    decided_by: Option<String>,
    decided_at: Option<DateTime<Utc>>,
    created_at: DateTime<Utc>,
}

async fn describe(app: &App, org_id: OrgId, page: Page<Model>) -> Result<Page<Approval>> {
    let agents = agents::labels(&app.db, org_id, page.items.iter().map(|row| row.agent_id)).await?;
    let callers = caller::details(&app.db, org_id, page.items.iter().map(|row| row.caller_id)).await?;
    let describe = |row: Model| {
        Ok(Approval {
            id: row.id,
            status: row.status,
            tool: row.tool,
            connector: row.connector,
            arguments: serde_json::from_str(&row.arguments)?,
            agent: agents[&row.agent_id].slug.clone(),
            agent_name: agents[&row.agent_id].name.clone(),
            source: row.source,
            caller: row.caller_id,
            caller_details: callers[&row.caller_id].clone(),
            task_id: row.root_task_id,
            conversation_id: row.conversation_id,
            reason: row.reason,
            decided_by: row.decided_by,
            decided_at: row.decided_at,
            created_at: row.created_at,
        })
    };
    Ok(Page { items: page.items.into_iter().map(describe).collect::<Result<_>>()?, next_cursor: page.next_cursor })
}

async fn describe_one(app: &App, approval: Model) -> Result<Json<Approval>> {
    Ok(Json(describe(app, approval.org_id, Page { items: vec![approval], next_cursor: None }).await?.items.remove(0)))
}

fn readable<P: Permission>(org: &InOrg<P>) -> Select<Entity> {
    Entity::find().filter(Column::OrgId.eq(org.id)).filter(viewer_of(org).readable())
}

async fn named<P: Permission>(db: &impl ConnectionTrait, org: &InOrg<P>, path: &PathParams) -> Result<Model> {
    let found = readable(org).filter(Column::Id.eq(path.id::<ApprovalId>("approval", "approval")?)).one(db).await?;
    found.ok_or_else(|| Error::not_found("approval"))
}

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
#[serde(deny_unknown_fields)]
struct ApprovalFilter {
    #[param(inline)]
    status: Option<ApprovalStatus>,
    /// A slug.
    agent: Option<String>,
    /// Those of this task, and of the tasks that it delegated to.
    #[param(value_type = Option<Uuid>)]
    task_id: Option<TaskId>,
}

/// The approval requests, newest first
#[utoipa::path(
    tag = "approvals",
    params(in_path::Org, ApprovalFilter, Paging),
    responses((status = 200, body = Page<Approval>), Problem),
)]
#[get("/api/v1/orgs/{org}/approvals")]
async fn list_approvals(app: Data<App>, org: InOrg<Converse>, query: Query) -> Result<Json<Page<Approval>>> {
    let (paging, filter) = query.filtered::<ApprovalFilter>()?;
    let approvals = readable(&org)
        .apply_if(agents::id_for_filter(&app.db, Some(org.id), filter.agent).await?, |all, id| {
            all.filter(Column::AgentId.eq(id))
        })
        .apply_if(filter.task_id, |all, id| all.filter(Column::RootTaskId.eq(id).or(Column::TaskId.eq(id))))
        .apply_if(filter.status, |all, status| all.filter(Column::Status.eq(status)));
    Ok(Json(describe(&app, org.id, paging.newest_first::<ApprovalId, _>(&app.db, approvals, Column::Id).await?).await?))
}

/// One approval request
#[utoipa::path(
    tag = "approvals",
    params(in_path::Org, in_path::Approval),
    responses((status = 200, body = Approval), Problem),
)]
#[get("/api/v1/orgs/{org}/approvals/{approval}")]
async fn get_approval(app: Data<App>, org: InOrg<Converse>, path: PathParams) -> Result<Json<Approval>> {
    describe_one(&app, named(&app.db, &org, &path).await?).await
}

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
struct Decision {
    approved: bool,
    /// The model is told the reason for a rejection.
    #[schema(value_type = Option<Reason>)]
    reason: Option<String>,
}

/// Approve or reject a call, once
///
/// Nothing runs until the caller sends its request again. A service token cannot decide.
#[utoipa::path(
    tag = "approvals",
    params(in_path::Org, in_path::Approval),
    request_body = Decision,
    responses((status = 200, body = Approval), Problem),
)]
#[post("/api/v1/orgs/{org}/approvals/{approval}/decision")]
async fn decide_approval(
    app: Data<App>,
    org: InOrg<ManageConversations>,
    path: PathParams,
    body: Body,
) -> Result<Json<Approval>> {
    let login = org.principal.person()?;
    let Decision { approved, reason } = body.json().await?;
    validate::length("reason", reason.as_deref().unwrap_or_default(), MAX_REASON_CHARS)?;
    let change = org.change(&app.db).await?;
    let request = named(&change.txn, &org, &path).await?;
    if request.status != ApprovalStatus::Pending {
        return Err(Error::new(Code::Conflict, format!("This request is already {}.", request.status.to_value())));
    }
    let (status, action) = if approved {
        (ApprovalStatus::Approved, AuditAction::ApprovalApproved)
    } else {
        (ApprovalStatus::Rejected, AuditAction::ApprovalRejected)
    };
    let decided =
        Model { status, reason, decided_by: Some(login.user.email.clone()), decided_at: Some(clock::now()), ..request };
    let decided = decided.into_active_model().reset_all().update(&change.txn).await?;
    decisions::tell_caller(&change.txn, org.id, decided.root_task_id).await?;
    let detail = json!({"tool": decided.tool, "task_id": decided.root_task_id, "reason": decided.reason});
    change.record(action, decided.id, detail).await?;
    change.commit().await?;
    describe_one(&app, decided).await
}
