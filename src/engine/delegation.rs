//! Lets a run start tasks on other agents. A child is admitted like any call, as the caller who started the chain.

use std::sync::Arc;

use async_trait::async_trait;

use super::record::{Origin, TaskUpdate};
use super::turn_config::TurnConfig;
use super::{Engine, SendRequest};
use crate::base::duration::TimeLimit;
use crate::base::error::{Code, Error, Result};
use crate::features::access::{Access, Credential, Lineage, Quota};
use crate::features::agents;
use crate::features::billing::funds::Shortfall;
use crate::model::enums::Streaming;
use crate::model::event::{self, Event};
use crate::model::failure::{Failure, Reason};
use crate::model::ids::{CallerId, QuotaId};
use crate::model::state::State;
use crate::protocol::{Message, Task};
use crate::runtime::{Delegator, Turn};
use crate::store::{json_rows, sql};

const MAX_DEPTH: usize = 4;
/// The most tasks that run at once below one call, even if its caller's `max_tasks` is higher.
const MAX_CHILDREN: u32 = 32;
/// Long enough for a parent that crashed to find its child's answer.
const CHILD_TTL: TimeLimit = TimeLimit::seconds(3600);

/// A running turn, as the one who delegates.
pub(crate) struct Parent<'a> {
    pub(crate) engine: &'a Arc<Engine>,
    pub(crate) turn: &'a Turn,
    pub(crate) config: &'a TurnConfig,
    pub(crate) caller_id: CallerId,
    pub(super) quota_id: QuotaId,
    pub(super) client_request_id: Option<&'a str>,
}

#[async_trait]
impl Delegator for Parent<'_> {
    fn max_children(&self) -> u32 {
        match self.config.max_tasks {
            0 => MAX_CHILDREN,
            max_tasks => max_tasks.min(MAX_CHILDREN),
        }
    }

    async fn delegate(&self, slug: &str, message: Message, max_children: u32) -> Result<Task> {
        let Turn { task_id, root_task_id, agent: parent, .. } = self.turn;
        let agent = agents::find(&self.engine.services.db, parent.org_id, slug).await?;
        let mut agent_ids = self.config.lineage.as_ref().map(|lineage| lineage.agent_ids.clone()).unwrap_or_default();
        agent_ids.push(parent.id);
        if agent_ids.contains(&agent.id) {
            return Err(Error::new(
                Code::Forbidden,
                "That would be a cycle: the agent is already working on this request.",
            ));
        }
        if agent_ids.len() > MAX_DEPTH {
            return Err(Error::new(Code::Forbidden, format!("Delegation can go no deeper than {MAX_DEPTH}.")));
        }
        let task_caps = self.config.caps(*task_id).tasks;
        let shares_a_cap = !task_caps.is_empty();
        let access = Access {
            agent: Arc::new(agent),
            caller_id: self.caller_id,
            source: self.config.source,
            credential: Credential::Delegated(Lineage {
                parent_task_id: *task_id,
                root_task_id: *root_task_id,
                agent_ids,
                task_caps,
                client_request_id: self.client_request_id.map(String::from),
            }),
            quota: Quota {
                id: self.quota_id,
                requests_per_minute: 0,
                max_tasks: max_children,
                partner_budget_micros: self.config.partner_budget_micros,
                provider_budget_micros: self.config.provider_budget_micros,
            },
            streaming: Streaming::Auto,
            task_ttl: CHILD_TTL,
        };
        let request = SendRequest {
            takes_hitl: self.config.takes_hitl,
            end_user: self.config.end_user.clone(),
            parent_labels: self.config.labels.clone(),
            ..SendRequest::of(message)
        };
        // A cap that this task shares ends it too. One that is the sub-agent's alone only fails the call.
        let child = match self.engine.send(Arc::new(access), request).await {
            Err(error) if error.code == Code::TaskCostLimit && !shares_a_cap => {
                return Err(Error::new(Code::Forbidden, error.message));
            }
            sent => sent?.wait_for_turn_end().await?.task,
        };
        if shares_a_cap && child.status.message.as_ref().and_then(event::reason_in) == Some(Reason::TaskCostLimit) {
            return Err(Shortfall::TaskCap.into());
        }
        Ok(child)
    }
}

pub(super) const ORPHANS: &str = "
    SELECT json_build_array(org_id, id)::text FROM open_task child
    WHERE parent_id IS NOT NULL AND (SELECT true FROM open_task WHERE id = child.parent_id) IS NULL";

/// Cancels the tasks whose parent has ended, however and wherever it did.
pub(super) async fn cancel_orphans(engine: Arc<Engine>) -> Result<()> {
    let query = format!("{ORPHANS} AND org_id <> ALL($1) LIMIT 200");
    let failure = Failure::new(Reason::ParentEnded, "The task that delegated this one has ended.");
    let cancel =
        |(org_id, id)| TaskUpdate::of_status(org_id, id, Origin::Cancel, Event::ended(State::Canceled, &failure));
    let orphans = json_rows(&engine.db, sql(&query, [engine.ledger.parked_orgs().into()])).await?;
    engine.record_all(orphans.into_iter().map(cancel)).await;
    Ok(())
}
