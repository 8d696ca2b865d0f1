//! The queue of tool calls that wait for an owner's decision. Requests are filed and closed in the commits that
//! pause and end their tasks.

use sea_orm::sea_query::{Expr, OnConflict};
use sea_orm::{ActiveEnum, ColumnTrait, ConnectionTrait, EntityTrait, IntoActiveModel, QueryFilter};
use serde_json::json;

use super::agents;
use super::webhooks::topics::APPROVALS;
use crate::base::error::Result;
use crate::model::enums::ApprovalStatus;
use crate::model::ids::{ApprovalId, OrgId, TaskId};
use crate::store::entity::approval::{self, Column, Entity, Model};
use crate::store::{json_rows, sql};

/// A request that is filed again, when its task pauses a second time, stays one request.
pub(crate) async fn file(db: &impl ConnectionTrait, requests: &[Model]) -> Result<()> {
    if requests.is_empty() {
        return Ok(());
    }
    // A batch holds the requests of many organizations.
    let known = Entity::find().filter(Column::Id.is_in(requests.iter().map(|request| request.id))).all(db).await?;
    for request in requests.iter().filter(|request| known.iter().all(|known| known.id != request.id)) {
        let insert = Entity::insert(request.clone().into_active_model());
        insert.on_conflict(OnConflict::new().do_nothing().to_owned()).exec_without_returning(db).await?;
        announce(db, request).await?;
    }
    Ok(())
}

/// Ends the undecided requests of a task, and of the tasks that it delegated to.
pub(crate) async fn close(
    db: &impl ConnectionTrait,
    root_task_id: TaskId,
    task_id: TaskId,
    status: ApprovalStatus,
) -> Result<()> {
    let mut open =
        Entity::update_many().col_expr(Column::Status, Expr::value(status)).filter(pending_under(root_task_id));
    if task_id != root_task_id {
        open = open.filter(Column::TaskId.eq(task_id));
    }
    open.exec(db).await?;
    Ok(())
}

/// Ends the requests that were approved for a task's last pause, when it has ended without running again. Who decided
/// them stays.
pub(crate) async fn close_unused(db: &impl ConnectionTrait, task_id: TaskId, status: ApprovalStatus) -> Result<()> {
    // Those of an earlier pause were filed before the last run began, which then used them.
    const UNUSED: &str = "
        UPDATE approval SET status = $2 WHERE task_id = $1 AND status = 'approved'
            AND created_at > coalesce((SELECT max(started_at) FROM turn WHERE task_id = $1), '-infinity')";
    db.execute_raw(sql(UNUSED, [task_id.into(), status.to_value().into()])).await?;
    Ok(())
}

/// Erases the arguments of these tasks' requests, the reasons for their decisions, and any tool name that is content.
/// The audit log and the webhook's deliveries have some of those too.
pub(crate) async fn erase_content(db: &impl ConnectionTrait, org_id: OrgId, task_ids: Vec<TaskId>) -> Result<()> {
    const ERASE: &str = "
        WITH erased AS (
            UPDATE approval SET arguments = '{}', reason = NULL, tool = CASE WHEN tool_is_content THEN 'Erased' ELSE tool END
            WHERE org_id = $1 AND task_id = ANY($2)
        )
        SELECT json_build_array(id, tool_is_content)::text FROM approval
        WHERE task_id = ANY($2) AND (reason IS NOT NULL OR tool_is_content)";
    const ELSEWHERE: &str = r#"
        WITH deliveries AS (
            DELETE FROM webhook_delivery WHERE endpoint_id = $4 AND substring(payload FROM '"id":"([^"]+)"') = ANY($3)
        )
        UPDATE audit_entry SET detail = detail - CASE WHEN target = ANY($3) THEN '{reason,tool}' ELSE '{reason}' END::text[]
        WHERE org_id = $1 AND starts_with(action, 'approval.') AND target = ANY($2)"#;
    let erased: Vec<(String, bool)> = json_rows(db, sql(ERASE, [org_id.into(), task_ids.into()])).await?;
    if erased.is_empty() {
        return Ok(());
    }
    let without_tool: Vec<String> =
        erased.iter().filter(|(_, is_content)| *is_content).map(|(id, _)| id.clone()).collect();
    let all: Vec<String> = erased.into_iter().map(|(id, _)| id).collect();
    let values = [org_id.into(), all.into(), without_tool.into(), APPROVALS.endpoint_id(org_id).into()];
    db.execute_raw(sql(ELSEWHERE, values)).await?;
    Ok(())
}

pub(crate) async fn find_all(
    db: &impl ConnectionTrait,
    org_id: OrgId,
    ids: impl IntoIterator<Item = ApprovalId>,
) -> Result<Vec<Model>> {
    Ok(Entity::find().filter(Column::OrgId.eq(org_id)).filter(Column::Id.is_in(ids)).all(db).await?)
}

pub(crate) async fn any_undecided(db: &impl ConnectionTrait, root_task_id: TaskId) -> Result<bool> {
    Ok(Entity::find().filter(pending_under(root_task_id)).one(db).await?.is_some())
}

/// The status is a literal, so that a prepared statement can use the partial index.
fn pending_under(root_task_id: TaskId) -> sea_orm::Condition {
    sea_orm::Condition::all().add(Column::RootTaskId.eq(root_task_id)).add(Expr::cust("status = 'pending'"))
}

/// Tells the organization's webhook. The call's arguments are left out, since they are conversation content.
async fn announce(db: &impl ConnectionTrait, request: &approval::Model) -> Result<()> {
    let agent = agents::labels(db, request.org_id, [request.agent_id]).await?.remove(&request.agent_id);
    let data = json!({
        "id": request.id, "org_id": request.org_id, "agent": agent.map(|agent| agent.slug),
        "tool": request.tool, "connector": request.connector, "source": request.source, "caller": request.caller_id,
    });
    APPROVALS.announce(db, request.org_id, Some(request.root_task_id), request.created_at, data).await
}
