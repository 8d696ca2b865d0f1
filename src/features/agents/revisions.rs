//! The numbered history of an agent's runtime, guardrails and A2A settings.

use sea_orm::{ActiveModelTrait, ConnectionTrait, EntityTrait, IntoActiveModel};
use serde_json::{Value, json};

use crate::base::error::{Error, Result};
use crate::base::{clock, json};
use crate::model::agent::exposure::Exposure;
use crate::model::agent::spec::RuntimeSpec;
use crate::model::ids::AgentId;
use crate::store::change::Change;
use crate::store::entity::agent;
use crate::store::entity::agent_revision::{Entity, Model};
use crate::store::sql;

pub(crate) async fn find(db: &impl ConnectionTrait, agent_id: AgentId, number: i32) -> Result<Model> {
    Entity::find_by_id((agent_id, number)).one(db).await?.ok_or_else(|| Error::not_found("revision"))
}

pub(crate) fn settings(revision: &Model) -> Value {
    json!({"runtime": revision.runtime, "guardrails": revision.guardrails, "a2a": revision.exposure})
}

/// What an agent's settings do not show of a change to them.
#[derive(Default)]
pub(crate) struct Cause {
    pub(crate) restored_from: Option<i32>,
    pub(crate) has_new_secrets: bool,
}

/// Adds a revision, unless the agent's settings are those of its latest. Gives the number that it is at.
pub(super) async fn note(change: &Change, agent: &agent::Model, cause: Cause) -> Result<i32> {
    let latest = Entity::find_by_id((agent.id, agent.revision)).one(&change.txn).await?;
    let revision = Model {
        agent_id: agent.id,
        number: agent.revision + i32::from(latest.is_some()),
        org_id: agent.org_id,
        runtime: agent.runtime.clone(),
        guardrails: agent.guardrails.clone(),
        exposure: agent.exposure.clone(),
        actor: Some(change.actor_name().to_owned()),
        restored_from: cause.restored_from,
        created_at: clock::now(),
    };
    if !cause.has_new_secrets && latest.is_some_and(|latest| settings(&latest) == settings(&revision)) {
        return Ok(agent.revision);
    }
    hide_new_secrets(change, agent).await?;
    Ok(revision.into_active_model().insert(&change.txn).await?.number)
}

/// A header that is now secret may have had the same value in the clear.
async fn hide_new_secrets(change: &Change, agent: &agent::Model) -> Result<()> {
    const HIDE: &str = r#"
        UPDATE agent_revision SET runtime = jsonb_set(runtime, '{headers}', (
            SELECT jsonb_agg(CASE
                WHEN lower(trim(header ->> 'name')) = ANY($2) THEN (header - 'value') || '{"secret": true}' ELSE header
            END ORDER BY place)
            FROM jsonb_array_elements(runtime -> 'headers') WITH ORDINALITY listed (header, place)
        )) WHERE agent_id = $1 AND runtime @? '$.headers[*].value'"#;
    let RuntimeSpec::Remote(spec) = &agent.runtime else { return Ok(()) };
    let secret = spec.headers.iter().filter(|header| header.secret);
    let names: Vec<String> = secret.map(|header| header.name.trim().to_ascii_lowercase()).collect();
    if !names.is_empty() {
        change.txn.execute_raw(sql(HIDE, [agent.id.into(), names.into()])).await?;
    }
    Ok(())
}

/// The A2A settings that restoring a revision gives, and a warning for each that stays as it is. Who can call, and which
/// documents they can reach, are never changed by going back.
pub(crate) fn restored_exposure(revision: &Model, current: &Exposure) -> (Exposure, Vec<String>) {
    let restored = Exposure {
        enabled: current.enabled,
        mcp: current.mcp,
        openai: current.openai,
        share_caller_identity: current.share_caller_identity,
        allow_jwt: current.allow_jwt,
        knowledge_base: current.knowledge_base,
        ..revision.exposure.clone()
    };
    let kept = json::differences(&json!(revision.exposure), &json!(restored));
    let warnings = kept.iter().map(|kept| format!("`{}` stays as it is: a restore never changes it.", kept.field));
    (restored, warnings.collect())
}

/// Gives the agents of an earlier release their first revision.
pub(crate) async fn ensure_first(db: &impl ConnectionTrait) -> Result<()> {
    const FIRST: &str = "
        INSERT INTO agent_revision (agent_id, number, org_id, runtime, guardrails, exposure, created_at)
        SELECT id, revision, org_id, runtime, guardrails, exposure, now() FROM agent a
        WHERE deleted_at IS NULL AND NOT EXISTS (SELECT FROM agent_revision WHERE agent_id = a.id)
        ON CONFLICT DO NOTHING";
    db.execute_unprepared(FIRST).await?;
    Ok(())
}
