//! `serve --demo`: an organization, agents and a key to try Portico with.

use sea_orm::{ColumnTrait, ConnectionTrait, QueryFilter};
use serde::{Deserialize, Serialize};
use serde_json::json;

use crate::api::agents::links;
use crate::api::app::App;
use crate::base::error::Result;
use crate::base::secrets::{self, Secret};
use crate::features::agents::{self, NewAgent, VettedRuntime};
use crate::features::keys::{self, NewKey};
use crate::features::orgs;
use crate::features::providers::{self, NewProvider};
use crate::model::agent::spec::{LlmSpec, RuntimeSpec};
use crate::model::audit::AuditAction;
use crate::model::enums::ProviderKind;
use crate::model::ids::{KeyId, OrgId};
use crate::store::change::Change;
use crate::store::entity::{agent, api_key, user};
use crate::store::settings;

const SETTING: &str = "demo";

/// What has been made, so that nothing is made twice, or made again after it was deleted.
#[derive(Serialize, Deserialize)]
struct Demo {
    org_id: OrgId,
    key_id: KeyId,
    echo: String,
    assistant: Option<String>,
}

/// Makes what is missing, and gives the lines to print.
pub(crate) async fn prepare(app: &App, admin: &user::Model, model: Option<String>) -> Result<Vec<String>> {
    // Derived, not stored, so that every start can print a command that works.
    let key = Secret::token_from(secrets::API_KEY_PREFIX, &app.master_key.derive("demo key"));
    let mut change = Change::platform(&app.db, admin).await?;
    change.txn.execute_unprepared("SELECT pg_advisory_xact_lock(hashtext('portico demo'))").await?;
    let mut demo = match settings::get::<Demo>(&change.txn, SETTING).await? {
        Some(demo) => change.enter(demo.org_id).await.map(|()| demo)?,
        None => create(app, &mut change, admin, &key).await?,
    };
    let live_key = keys::of_org(demo.org_id).filter(api_key::Column::Id.eq(demo.key_id)).one(&change.txn).await?;
    let Some(live_key) = live_key else { return Ok(vec!["The demo key has been revoked.".into()]) };
    if live_key.key_hash != key.hash().to_vec() {
        return Ok(vec!["The demo key was made under an earlier secret key, and cannot be shown again.".into()]);
    }

    let mut lines = vec![format!("Organization: {}", demo.org_id), format!("API key: {}", key.expose())];
    match provider_from_environment(model).filter(|_| demo.assistant.is_none()) {
        Some((provider, Some(model))) => {
            demo.assistant = Some(create_assistant(app, &change, provider, model, &live_key).await?);
        }
        Some((_, None)) => lines.push("For a real assistant, also name a model: set PORTICO_DEMO_MODEL.".into()),
        None => {}
    }
    settings::put(&change.txn, SETTING, &demo).await?;
    change.commit().await?;

    for (label, slug) in [("echo agent", Some(&demo.echo)), ("assistant", demo.assistant.as_ref())] {
        if let Some(slug) = slug
            && app.gate.identify(Some(key.clone()), slug).await.is_ok()
        {
            let card = links::card_url(&app.base_url, slug);
            let curl = links::curl(&app.base_url, slug, key.expose());
            lines.extend([String::new(), format!("The {label}'s card: {card}"), "Call it:".into(), curl]);
        }
    }
    Ok(lines)
}

async fn create(app: &App, change: &mut Change, admin: &user::Model, key: &Secret) -> Result<Demo> {
    let org = orgs::create(change, admin, "Demo", app.settings.starter_credit_micros).await?;
    let echo = exposed_agent(change, org.id, "Echo", "Repeats what it is sent.", RuntimeSpec::Echo {}, true).await?;
    let new_key = NewKey { name: "Demo key".into(), agents: Some(vec![echo.slug.clone()]), ..NewKey::default() };
    let key = keys::create(change, org.id, new_key, key).await?;
    Ok(Demo { org_id: org.id, key_id: key.id, echo: echo.slug, assistant: None })
}

async fn create_assistant(
    app: &App,
    change: &Change,
    provider: NewProvider,
    model: String,
    key: &api_key::Model,
) -> Result<String> {
    let provider = providers::prepare(provider, key.org_id, true, &app.outbound, &app.master_key).await?;
    let provider = providers::create(change, provider).await?.id;
    let instructions = Some("You are a helpful assistant. Answer briefly.".into());
    let runtime = RuntimeSpec::Llm(LlmSpec { provider, model, instructions, ..LlmSpec::default() });
    let agent = exposed_agent(change, key.org_id, "Assistant", "Answers questions.", runtime, false).await?;
    keys::grants::set(change, &agent, key, Default::default()).await?;
    Ok(agent.slug)
}

async fn exposed_agent(
    change: &Change,
    org_id: OrgId,
    name: &str,
    description: &str,
    runtime: RuntimeSpec,
    allow_jwt: bool,
) -> Result<agent::Model> {
    let new = NewAgent {
        name: name.into(),
        description: Some(description.into()),
        runtime,
        guardrails: None,
        tags: None,
        labels: None,
        skills: None,
    };
    let vetted = VettedRuntime::local(new.runtime.clone());
    let mut agent = agents::create(change, org_id, new, vetted).await?;
    (agent.exposure.enabled, agent.exposure.allow_jwt) = (true, allow_jwt);
    agents::save(change, agent, AuditAction::AgentA2aUpdated, json!({"enabled": true, "allow_jwt": allow_jwt})).await
}

/// The provider that the vendors' usual variables describe, and its model. One that has a model is preferred.
fn provider_from_environment(model: Option<String>) -> Option<(NewProvider, Option<String>)> {
    let vendors = [("OpenAI", ProviderKind::OpenAi), ("Anthropic", ProviderKind::Anthropic)];
    let configured = vendors.into_iter().filter_map(|(name, kind)| {
        let variable =
            |suffix| std::env::var(format!("{}_{suffix}", name.to_uppercase())).ok().filter(|value| !value.is_empty());
        let base_url = variable("BASE_URL");
        let api_key = variable("API_KEY").map(Secret::new);
        let provider = (base_url.is_some() || api_key.is_some()).then(|| NewProvider {
            name: name.into(),
            kind,
            base_url,
            api_key,
            api: None,
            headers: None,
            prices: None,
        })?;
        Some((provider, model.clone().or_else(|| variable("MODEL"))))
    });
    configured.min_by_key(|(_, model)| model.is_none())
}
