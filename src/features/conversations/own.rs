//! A caller's own conversations, for the doors that let it name one. A sub-agent's side is never among them.

use sea_orm::{
    ActiveModelTrait, ColumnTrait, EntityTrait, IntoActiveModel, QueryFilter, QueryOrder, QuerySelect, Select,
};

use crate::base::clock;
use crate::base::error::Result;
use crate::features::access::Access;
use crate::features::access::key::KeyWithAgents;
use crate::model::ids::{AgentId, CallerId, ConversationId, OrgId};
use crate::protocol::Part;
use crate::store::entity::conversation::{Column, Entity, Model};
use crate::store::{Db, json_rows, sql};

fn of_caller(org_id: OrgId, caller_id: CallerId) -> Select<Entity> {
    Entity::find()
        .filter(Column::OrgId.eq(org_id))
        .filter(Column::CallerId.eq(caller_id))
        .filter(Column::Delegated.eq(false))
}

pub(crate) async fn find(db: &Db, org_id: OrgId, caller_id: CallerId, id: ConversationId) -> Result<Option<Model>> {
    Ok(of_caller(org_id, caller_id).filter(Column::Id.eq(id)).one(db).await?)
}

/// The key's newest conversations with the agents that it can still call.
pub(crate) async fn newest(db: &Db, key: &KeyWithAgents, limit: u64) -> Result<Vec<Model>> {
    let with_its_agents = of_caller(key.org_id, key.caller_id()).filter(Column::AgentId.is_in(key.agent_ids()));
    Ok(with_its_agents.order_by_desc(Column::Id).limit(limit).all(db).await?)
}

/// Starts a conversation before it has a message. Otherwise admission starts one, with the first task of its context.
pub(crate) async fn create_empty(
    db: &Db,
    access: &Access,
    id: ConversationId,
    context_id: String,
    title: &str,
) -> Result<()> {
    let conversation = Model {
        org_id: access.org_id(),
        id,
        agent_id: access.agent.id,
        caller_id: access.caller_id,
        context_id,
        source: access.source,
        title: super::title(access.policy(), &[Part::text(title)]),
        delegated: false,
        created_at: clock::now(),
    };
    conversation.into_active_model().insert(db).await?;
    Ok(())
}

/// Of the key's agents, the one with which it most recently began a conversation under this context id.
pub(crate) async fn agent_of_context(db: &Db, key: &KeyWithAgents, context_id: &str) -> Result<Option<AgentId>> {
    const LATEST: &str = "
        SELECT to_json(agent_id)::text FROM conversation
        WHERE agent_id = ANY($1) AND caller_id = $2 AND context_id = $3 ORDER BY id DESC LIMIT 1";
    // Postgres refuses a NUL in text, so no stored context id has one.
    if context_id.contains('\0') {
        return Ok(None);
    }
    let values = [key.agent_ids().into(), key.caller_id().into(), context_id.into()];
    Ok(json_rows(db, sql(LATEST, values)).await?.pop())
}
