//! The queue of tool calls that wait for an owner's decision. Requests are filed and closed in the commits that
//! pause and end their tasks.

use sea_orm::sea_query::{Expr, OnConflict};
use sea_orm::{ColumnTrait, ConnectionTrait, EntityTrait, IntoActiveModel, QueryFilter};
use serde_json::json;

use super::agents;
use super::webhooks::topics::APPROVALS;
use crate::base::error::Result;
use crate::model::enums::ApprovalStatus;
use crate::model::ids::{ApprovalId, OrgId, TaskId};
use crate::store::entity::approval::{self, Column, Entity, Model};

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
    let agent = agents::slugs(db, request.org_id, [request.agent_id]).await?.remove(&request.agent_id);
    let data = json!({
        "id": request.id, "org_id": request.org_id, "agent": agent, "tool": request.tool,
        "connector": request.connector, "source": request.source, "caller": request.caller_id,
    });
    APPROVALS.announce(db, request.org_id, request.created_at, data).await
}
