//! Checks that what a runtime names belongs to the agent's organization.

use sea_orm::ConnectionTrait;

use crate::base::error::{Error, Result};
use crate::features::{agents, connectors, providers};
use crate::model::agent::spec::{LlmSpec, RuntimeSpec};
use crate::store::entity::agent;

pub(crate) async fn check(db: &impl ConnectionTrait, agent: &agent::Model) -> Result<()> {
    let RuntimeSpec::Llm(llm) = &agent.runtime else { return Ok(()) };
    let org_id = agent.org_id;
    let fallbacks = llm.fallbacks.iter().enumerate();
    let fallbacks = fallbacks.map(|(index, one)| (format!("runtime.fallbacks[{index}].provider"), one.provider));
    for (field, provider) in [("runtime.provider".to_owned(), llm.provider)].into_iter().chain(fallbacks) {
        if providers::find(db, org_id, provider).await?.is_none() {
            return Err(Error::invalid(field, "is not one of this organization's providers"));
        }
    }
    if connectors::find_all(db, org_id, &llm.connectors).await?.len() != llm.connectors.len() {
        return Err(LlmSpec::unknown_connector());
    }
    for (index, slug) in llm.sub_agents.iter().enumerate() {
        let other = agents::try_find(db, org_id, slug).await?.filter(|other| other.id != agent.id);
        if other.is_none() || llm.sub_agents[..index].contains(slug) {
            let problem = format!("{slug:.100} is not another of this organization's agents, or is listed twice");
            return Err(Error::invalid("runtime.sub_agents", problem));
        }
    }
    Ok(())
}
