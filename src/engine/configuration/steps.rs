//! The writes of a plan. Each is the one that the resource's own route makes.

use crate::base::error::Result;
use crate::engine::agent_updates::AgentUpdate;
use crate::engine::revocation;
use crate::features::agents::{self, references};
use crate::features::channels::config::Channel;
use crate::features::configuration::refs::Refs;
use crate::features::keys::grants::{self, GrantTerms};
use crate::features::{connectors, knowledge, providers};
use crate::model::ids::{ChannelId, KeyId, KnowledgeBaseId, OrgId};
use crate::runtime::Services;
use crate::runtime::rule_check::CheckedRules;
use crate::store::change::Change;
use crate::store::entity::{agent, api_key, connector, knowledge_base, provider};

/// An agent is named by its slug and read again, since an earlier step can raise its version.
pub(super) enum Step {
    CreateProvider(provider::Model),
    UpdateProvider(provider::Model, providers::changes::Update),
    CreateConnector(connector::Model),
    UpdateConnector(connector::Model, Box<connectors::changes::Update>),
    CreateBase(KnowledgeBaseId, String),
    RenameBase(knowledge_base::Model, String),
    CreateAgent(Box<agent::Model>, CheckedRules),
    /// Only once every new agent exists, since they can delegate to each other.
    CheckReferences(String),
    UpdateAgent(String, Box<AgentUpdate>),
    SetGrant(String, api_key::Model, GrantTerms),
    RevokeGrant(String, KeyId),
    SaveChannel {
        channel: Channel,
        set_by_operator: bool,
    },
    DeleteAgents(Vec<String>),
    DeleteProvider(provider::Model),
    DeleteConnector(connector::Model),
    DeleteBase(knowledge_base::Model),
    /// A dry run's `DeleteBase`. Deleting a large base takes long, and calls wait meanwhile.
    CheckBaseIsUnused(knowledge_base::Model),
}

impl Step {
    /// What is made comes first and what is deleted last, so that nothing ever names what does not exist.
    fn phase(&self) -> u8 {
        match self {
            Self::CreateProvider(_) | Self::CreateBase(..) | Self::UpdateConnector(..) => 0,
            Self::CreateConnector(_) | Self::UpdateProvider(..) | Self::RenameBase(..) => 1,
            Self::CreateAgent(..) => 2,
            Self::CheckReferences(_) | Self::UpdateAgent(..) | Self::SetGrant(..) | Self::RevokeGrant(..) => 3,
            Self::SaveChannel { .. } | Self::DeleteAgents(_) => 4,
            Self::DeleteProvider(_) | Self::DeleteConnector(_) | Self::DeleteBase(_) | Self::CheckBaseIsUnused(_) => 5,
        }
    }
}

/// Each step comes with the path of the item that it is for.
pub(super) async fn run(
    change: &Change,
    services: &Services,
    org_id: OrgId,
    refs: &Refs,
    mut steps: Vec<(String, Step)>,
) -> Result<()> {
    steps.sort_by_key(|(_, step)| step.phase());
    for (path, step) in steps {
        if let Some(target) = take(change, services, org_id, step).await.map_err(|error| error.under(&path))? {
            refs.store(&change.txn, org_id, &target).await?;
        }
    }
    Ok(())
}

/// Gives the target of what it has made.
async fn take(change: &Change, services: &Services, org_id: OrgId, step: Step) -> Result<Option<String>> {
    let txn = &change.txn;
    match step {
        Step::CreateProvider(row) => return Ok(Some(providers::create(change, row).await?.id.to_string())),
        Step::CreateConnector(row) => return Ok(Some(connectors::changes::create(change, row).await?.id.to_string())),
        Step::CreateBase(id, name) => {
            return Ok(Some(knowledge::create(change, org_id, id, name).await?.id.to_string()));
        }
        Step::CreateAgent(row, rules) => {
            let agent = agents::insert(change, *row).await?;
            rules.store(txn, agent.id).await?;
            return Ok(Some(agent.slug));
        }
        Step::UpdateProvider(row, update) => drop(update.apply(change, row, &services.master_key).await?),
        Step::UpdateConnector(row, update) => drop(update.apply(change, row, &services.master_key).await?),
        Step::RenameBase(row, name) => {
            drop(knowledge::rename(change, knowledge::lock_if_idle(change, &row).await?, name).await?)
        }
        Step::CheckReferences(slug) => references::check(txn, &agents::find(txn, org_id, &slug).await?).await?,
        Step::UpdateAgent(slug, update) => {
            drop(update.apply(change, services, agents::find(txn, org_id, &slug).await?).await?)
        }
        Step::SetGrant(slug, key, terms) => {
            grants::set(change, &agents::find(txn, org_id, &slug).await?, &key, terms).await?;
        }
        Step::RevokeGrant(slug, key_id) => {
            revocation::grants::revoke(change, &agents::find(txn, org_id, &slug).await?, key_id).await?
        }
        Step::SaveChannel { channel, set_by_operator } => {
            revocation::channels::save(change, ChannelId::of_org(org_id), channel, set_by_operator).await?;
        }
        Step::DeleteAgents(slugs) => revocation::agents::delete_all(change, org_id, &slugs).await?,
        Step::DeleteProvider(row) => providers::changes::delete(change, row).await?,
        Step::DeleteConnector(row) => connectors::changes::delete(change, row).await?,
        Step::CheckBaseIsUnused(row) => knowledge::check_unused(change, &row).await?,
        Step::DeleteBase(row) => knowledge::delete(change, knowledge::lock_if_idle(change, &row).await?).await?,
    }
    Ok(None)
}
