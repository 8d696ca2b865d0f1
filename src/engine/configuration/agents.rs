//! Plans one agent of a configuration, with its A2A settings and its grants.

use serde_json::{Map, Value, json};

use super::plan::{Planner, Wanted};
use super::steps::Step;
use crate::base::error::{Error, Result};
use crate::base::json;
use crate::engine::agent_updates::AgentUpdate;
use crate::features::agents::patch::AgentPatch;
use crate::features::agents::{self, NewAgent, VettedRuntime};
use crate::features::configuration::{items, secrets};
use crate::features::keys::grants::{self, GrantTerms};
use crate::model::agent::exposure::Exposure;
use crate::model::agent::guardrails::Guardrails;
use crate::model::agent::spec::RuntimeSpec;
use crate::runtime::{rule_check, vetting};
use crate::store::entity::{agent, connector};

impl Planner<'_> {
    pub(super) async fn plan_agent(&mut self, mut wanted: Wanted) -> Result<()> {
        let org_id = self.request.org_id;
        let mut take = |name| wanted.fields.as_object_mut().and_then(|fields| fields.shift_remove(name));
        let exposure = read_exposure(take("a2a").unwrap_or_default()).map_err(|error| error.under("a2a"))?;
        let listed_grants = take("grants");
        check_runtime(&wanted.fields["runtime"])?;
        let new: NewAgent = json::typed(wanted.fields.clone(), "body")?;
        let current = wanted.target.as_deref().map(|slug| self.stored.agent(slug)).transpose()?;
        let slug = self.plan.refs.find(&wanted.r#ref).map(|(_, slug)| slug.to_owned()).unwrap_or_default();
        let mut built = agents::build(org_id, slug.clone(), new.clone(), VettedRuntime::local(new.runtime.clone()))?;
        built.id = current.map_or(built.id, |current| current.id);
        built.exposure = exposure.clone();
        let before = current.map(|current| current.exposure.clone()).unwrap_or_default();
        agents::check_may_expose(self.request.rights, &before, &exposure).map_err(|error| error.under("a2a"))?;

        let mut item = items::agent(&built, &self.services.master_key)?;
        let has_new_runtime = item["runtime"] != wanted.current["runtime"];
        item["grants"] = wanted.current.get("grants").cloned().unwrap_or_else(|| json!({}));
        let has_new_settings = item != wanted.current;
        if let Some(listed) = listed_grants {
            self.plan_grants(&wanted, &built, listed, &mut item["grants"])?;
        }
        self.note(&wanted, &slug, &item)?;
        if !self.relies_on_old_name(&built.guardrails) {
            self.ready_for_renames.push(slug.clone());
        }
        let warnings = match current {
            None => self.plan_new_agent(&wanted, built, new).await?,
            Some(current) if has_new_settings => {
                let patch = AgentPatch {
                    name: Some(built.name),
                    description: Some(Some(built.description)),
                    runtime: has_new_runtime.then_some(built.runtime),
                    guardrails: Some(built.guardrails),
                    tags: Some(built.tags),
                    labels: Some(built.labels),
                    skills: Some(built.skills.0),
                    exposure: Some(exposure),
                    ..AgentPatch::default()
                };
                let update =
                    AgentUpdate::prepare(self.services, current, patch, &self.connectors, self.request.by_operator)
                        .await?;
                let warnings = update.warnings();
                self.add(&wanted, Step::UpdateAgent(slug, Box::new(update)));
                warnings
            }
            Some(_) => Vec::new(),
        };
        self.plan.warnings.extend(warnings.iter().map(|warning| format!("{}: {warning}", wanted.path)));
        Ok(())
    }

    /// Whether a rule may rest on a name that the plan takes from a connector.
    fn relies_on_old_name(&self, guardrails: &Guardrails) -> bool {
        let is_kept = |name: &str| self.connectors.iter().any(|connector| connector.name.eq_ignore_ascii_case(name));
        let mut others = guardrails.clone();
        others.0.retain(|rule| !rule.tool.split_once('/').is_some_and(|(connector, _)| is_kept(connector)));
        let renamed =
            |old: &&connector::Model| self.connectors.iter().any(|new| new.id == old.id && new.name != old.name);
        self.stored.connectors.iter().filter(renamed).any(|old| others.rely_on_name(&old.name))
    }

    /// Gives its warnings.
    async fn plan_new_agent(&mut self, wanted: &Wanted, built: agent::Model, new: NewAgent) -> Result<Vec<String>> {
        let org_id = built.org_id;
        built.guardrails.check_enforceable(&built.runtime)?;
        let vetted = vetting::vet(self.services, org_id, None, built.runtime, self.request.by_operator).await?;
        let rules =
            rule_check::check(self.services, org_id, None, &vetted.runtime, &built.guardrails, &self.connectors)
                .await?;
        let warnings = [vetted.warnings.as_slice(), &rules.warnings].concat();
        let agent =
            agent::Model { exposure: built.exposure, ..agents::build(org_id, built.slug.clone(), new, vetted)? };
        self.add(wanted, Step::CreateAgent(Box::new(agent), rules));
        self.add(wanted, Step::CheckReferences(built.slug));
        Ok(warnings)
    }

    /// `granted` has each key's terms by its label, and is brought up to date.
    fn plan_grants(&mut self, wanted: &Wanted, agent: &agent::Model, listed: Value, granted: &mut Value) -> Result<()> {
        let stored = self.stored;
        let listed: Option<Vec<Map<String, Value>>> =
            json::typed(listed, "body").map_err(|error| error.under("grants"))?;
        let mut key_ids = Vec::new();
        for (index, mut fields) in listed.unwrap_or_default().into_iter().enumerate() {
            let path = format!("grants[{index}]");
            let under = |error: Error| error.under(&path);
            let Some(Value::String(label)) = fields.shift_remove("key") else {
                return Err(under(Error::invalid("key", "is required: the name or the id of an API key")));
            };
            let terms: GrantTerms = json::typed(Value::from(fields), "body").map_err(under)?;
            terms.check().map_err(under)?;
            // Keys are no part of a configuration, which must also apply to an organization that has none yet.
            let Some(key) = stored.key(&label).map_err(under)? else {
                self.plan
                    .warnings
                    .push(format!("{}.{path}: there is no key `{label:.200}`, so it is not granted.", wanted.path));
                continue;
            };
            if key_ids.contains(&key.id) {
                return Err(under(Error::invalid("key", "is listed twice")));
            }
            key_ids.push(key.id);
            let mut grant = grants::with_default_terms(agent, key);
            terms.apply_to(&mut grant);
            let all_terms = grants::terms_of(&grant);
            if std::mem::replace(&mut granted[stored.label(key)], all_terms.clone()) != all_terms {
                self.add(wanted, Step::SetGrant(agent.slug.clone(), key.clone(), json::typed(all_terms, "body")?));
            }
        }
        for (key, _) in stored.grants_of(agent.id).filter(|(key, _)| self.request.prune && !key_ids.contains(&key.id)) {
            granted[stored.label(key)] = Value::Null;
            self.plan.steps.push((wanted.path.clone(), Step::RevokeGrant(agent.slug.clone(), key.id)));
        }
        Ok(())
    }
}

/// What is left out has its default.
fn read_exposure(given: Value) -> Result<Exposure> {
    Exposure::default().patched(&json::typed::<Option<_>>(given, "body")?.unwrap_or_default())
}

/// A request can say "keep this secret" in ways that would make a file mean one thing here, and another elsewhere.
fn check_runtime(given: &Value) -> Result<()> {
    let Some(RuntimeSpec::Remote(spec)) = RuntimeSpec::read_by_kind(given).map_err(|error| error.under("runtime"))?
    else {
        return Ok(());
    };
    spec.check_shape("runtime")?;
    for (index, header) in spec.headers.iter().enumerate() {
        let field = format!("runtime.headers[{index}]");
        match &header.value {
            None => return Err(Error::invalid(field, "needs a `value`, such as ${NAME}")),
            Some(value) if !header.secret && secrets::has_variable(value) => {
                return Err(Error::invalid(field, "has a variable, so it needs `secret: true`"));
            }
            Some(_) => {}
        }
    }
    if spec.url_sealed {
        return Err(Error::invalid(
            "runtime.url_sealed",
            "has no place in a configuration. Give the whole `url`, such as ${NAME}",
        ));
    }
    if spec.oauth().is_some_and(|oauth| oauth.has_client_secret && oauth.client_secret.is_none()) {
        return Err(Error::invalid(
            "runtime.identity.oauth.has_client_secret",
            "has no place in a configuration. Give `client_secret`, such as ${NAME}",
        ));
    }
    if spec.identity.is_some_and(|identity| identity.has_token && identity.token.is_none()) {
        return Err(Error::invalid(
            "runtime.identity.has_token",
            "has no place in a configuration. Give `token`, such as ${NAME}",
        ));
    }
    Ok(())
}
