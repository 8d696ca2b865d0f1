//! Identifies somebody who follows a link to a task. The link names no agent, and any kind of credential may come.

use std::sync::Arc;

use sea_orm::FromQueryResult;

use super::gate::Gate;
use super::presented::Presented;
use super::{Access, JwtEndpoint};
use crate::base::error::Result;
use crate::base::memory;
use crate::base::secrets::Secret;
use crate::features::auth::permission::{Converse, ManageConversations, OrgRights};
use crate::features::auth::principal::Principal;
use crate::model::enums::Source;
use crate::model::ids::{AgentId, CallerId, OrgId};

/// Whose task it is.
#[derive(FromQueryResult)]
pub(crate) struct TaskOwner {
    pub(crate) org_id: OrgId,
    caller_id: CallerId,
    /// Under delegation, the caller has access only to the agent that it called.
    root_agent_id: AgentId,
    root_slug: String,
    source: Source,
}

impl TaskOwner {
    pub(crate) fn is(&self, access: &Access) -> bool {
        access.caller_id == self.caller_id && access.agent.id == self.root_agent_id
    }
}

pub(crate) enum TaskReader {
    /// Owners and admins may read any of the organization's tasks, and other members those of their own chats.
    Member { may_read: bool },
    /// A key or a JWT. It has yet to be authorized, and may not be the task's owner.
    Caller(Arc<Access>),
}

impl Gate {
    pub(crate) async fn identify_task_reader(&self, credential: Secret, owner: &TaskOwner) -> Result<TaskReader> {
        if Principal::could_be(&credential) {
            let principal = Principal::find(&self.db, &credential).await?;
            let rights = OrgRights::of(&self.db, &principal, owner.org_id).await?;
            let is_author = rights.has::<Converse>() && principal.caller_id() == owner.caller_id;
            return Ok(TaskReader::Member { may_read: is_author || rights.has::<ManageConversations>() });
        }
        let presented = Presented::read(&credential, &self.master_key)?;
        let is_key = presented.is_some();
        if let Some(presented) = &presented {
            presented.check_audience(owner.source, Some(&owner.root_slug))?;
        }
        let at_agent = self.look_up(credential.clone(), presented, &owner.root_slug).await;
        if let Ok(access) = &at_agent {
            memory::charge_to(access.org_id());
        }
        if is_key || at_agent.as_ref().is_ok_and(|access| owner.is(access)) {
            return at_agent.map(TaskReader::Caller);
        }
        // One JWT is a different caller at the platform's channel, where the task may have been started.
        let at_channel = self.tokens.identify(Some(credential), JwtEndpoint::Channel).await;
        at_channel.or(at_agent).map(TaskReader::Caller)
    }
}
