//! Finds what a configuration would change. An item is built as if it were new, which checks it and puts it in its normal
//! form, and is then compared with what is stored.

use std::collections::HashSet;

use serde::Deserialize;
use serde_json::{Value, json};

use super::ApplyRequest;
use super::steps::Step;
use crate::base::error::{Error, Result};
use crate::base::{json, validate};
use crate::features::auth::permission::ManageTrust;
use crate::features::channels::config::ChannelUpdate;
use crate::features::channels::trust;
use crate::features::configuration::refs::{self, Refs};
use crate::features::configuration::secrets::{self, Kept};
use crate::features::configuration::stored::Stored;
use crate::features::configuration::{Action, Item, ItemChange, Kind, MAX_ITEMS, items};
use crate::features::connectors::changes::{self as connector_changes, ConnectorPatch};
use crate::features::providers::changes::ProviderPatch;
use crate::features::{agents, providers};
use crate::model::ids::KnowledgeBaseId;
use crate::runtime::Services;
use crate::store::entity::connector;

pub(super) struct Plan {
    pub(super) steps: Vec<(String, Step)>,
    pub(super) changes: Vec<ItemChange>,
    pub(super) warnings: Vec<String>,
    /// With those of what it makes.
    pub(super) refs: Refs,
}

pub(super) struct Planner<'a> {
    pub(super) services: &'a Services,
    pub(super) request: &'a ApplyRequest,
    pub(super) stored: &'a Stored,
    pub(super) plan: Plan,
    /// As they will be.
    pub(super) connectors: Vec<connector::Model>,
    /// The slugs of the agents that will have no rule under a connector's old name.
    pub(super) ready_for_renames: Vec<String>,
}

/// One item of the configuration, with ids in place of refs, and stored secrets in place of variables.
pub(super) struct Wanted {
    pub(super) kind: Kind,
    pub(super) path: String,
    pub(super) r#ref: String,
    pub(super) fields: Value,
    /// Its resource's target, if that exists.
    pub(super) target: Option<String>,
    /// That resource as an item, or else an empty object.
    pub(super) current: Value,
    kept: Vec<Kept>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct BaseItem {
    name: String,
}

impl<'a> Planner<'a> {
    pub(super) fn new(services: &'a Services, request: &'a ApplyRequest, stored: &'a Stored) -> Self {
        let plan = Plan { steps: Vec::new(), changes: Vec::new(), warnings: Vec::new(), refs: stored.refs.clone() };
        Self { services, request, stored, plan, connectors: stored.connectors.clone(), ready_for_renames: Vec::new() }
    }

    pub(super) async fn plan(mut self) -> Result<Plan> {
        let configuration = &self.request.configuration;
        let listed = self.check_refs()?;
        for kind in Kind::LISTED {
            let section = configuration.items(kind).unwrap_or_default();
            if kind == Kind::Agent {
                self.choose_slugs(section).await?;
            }
            for (index, item) in section.iter().enumerate() {
                let path = format!("{}[{index}]", kind.section());
                self.plan_item(kind, &path, item).await.map_err(|error| error.under(&path))?;
            }
        }
        if let Some(channel) = &configuration.channel {
            self.plan_channel(channel).await.map_err(|error| error.under(Kind::Channel.section()))?;
        }
        if self.request.prune {
            self.plan_deletions(&listed)?;
        }
        for (_, step) in &mut self.plan.steps {
            if let Step::UpdateConnector(_, update) = step {
                update.ready_agents.clone_from(&self.ready_for_renames);
            }
        }
        Ok(self.plan)
    }

    /// Gives the configuration's refs.
    fn check_refs(&self) -> Result<HashSet<&'a str>> {
        let mut listed = HashSet::new();
        for kind in Kind::LISTED {
            let section = self.request.configuration.items(kind).unwrap_or_default();
            validate::count(kind.section(), section.len(), MAX_ITEMS)?;
            for (index, item) in section.iter().enumerate() {
                let mut check = || {
                    let r#ref = ref_of(item)?;
                    match self.stored.refs.find(r#ref) {
                        _ if !listed.insert(r#ref) => Err(Error::invalid("ref", format!("`{ref}` is used twice"))),
                        Some((other, _)) if other != kind => {
                            Err(Error::invalid("ref", format!("`{ref}` is taken by a stored {}", other.noun())))
                        }
                        _ => Ok(()),
                    }
                };
                check().map_err(|error| error.under(&format!("{}[{index}]", kind.section())))?;
            }
        }
        Ok(listed)
    }

    /// Before any agent is planned, since they can name each other.
    async fn choose_slugs(&mut self, section: &[Item]) -> Result<()> {
        for item in section {
            let r#ref = ref_of(item)?;
            while self.plan.refs.find(r#ref).is_none() {
                let name = item.get("name").and_then(Value::as_str).unwrap_or_default();
                let slug = agents::unused_slug(&self.services.db, name).await?;
                if self.plan.refs.ref_of(&slug) == slug {
                    self.plan.refs.add(r#ref, Kind::Agent, &slug);
                }
            }
        }
        Ok(())
    }

    async fn plan_item(&mut self, kind: Kind, path: &str, item: &Item) -> Result<()> {
        let r#ref = ref_of(item)?.to_owned();
        let target = self.stored.refs.find(&r#ref).map(|(_, target)| target.to_owned());
        let current = match &target {
            Some(target) => self.stored.item(kind, target, &self.services.master_key)?,
            None => json!({}),
        };
        let mut fields = item.clone();
        fields.shift_remove("ref");
        let mut fields = Value::from(fields);
        self.plan.refs.resolve_in(kind, &mut fields)?;
        let kept = secrets::keep(kind, &mut fields, &current)?;
        let wanted = Wanted { kind, path: path.to_owned(), r#ref, fields, target, current, kept };
        match kind {
            Kind::Provider => self.plan_provider(wanted).await,
            Kind::Connector => self.plan_connector(wanted).await,
            Kind::Agent => self.plan_agent(wanted).await,
            Kind::KnowledgeBase | Kind::Channel => self.plan_base(wanted),
        }
    }

    async fn plan_provider(&mut self, wanted: Wanted) -> Result<()> {
        let Services { outbound, master_key, .. } = self.services;
        // Here an existing one's address is not judged, since the operator may have set it. A new address is, below.
        let by_operator = self.request.by_operator || wanted.target.is_some();
        let new = json::typed(wanted.fields.clone(), "body")?;
        let built = providers::prepare(new, self.request.org_id, by_operator, outbound, master_key).await?;
        let mut item = items::provider(&built, master_key)?;
        if !self.note(&wanted, &built.id.to_string(), &item)? {
            return Ok(());
        }
        let Some(target) = &wanted.target else {
            self.add(&wanted, Step::CreateProvider(built));
            return Ok(());
        };
        let current = self.stored.provider(target)?;
        if built.kind != current.kind {
            return Err(Error::invalid(
                "kind",
                "cannot be changed. Give the provider another ref, which makes a new one",
            ));
        }
        drop_unchanged(&mut item, &wanted.current, &["kind", "base_url"]);
        let update =
            json::typed::<ProviderPatch>(item, "body")?.prepare(current, self.request.by_operator, outbound).await?;
        self.add(&wanted, Step::UpdateProvider(current.clone(), update));
        Ok(())
    }

    async fn plan_connector(&mut self, wanted: Wanted) -> Result<()> {
        let Services { outbound, master_key, .. } = self.services;
        let by_operator = self.request.by_operator || wanted.target.is_some();
        let new = json::typed(wanted.fields.clone(), "body")?;
        let built = connector_changes::prepare(new, self.request.org_id, by_operator, outbound, master_key).await?;
        let mut item = items::connector(&built, master_key)?;
        if !self.note(&wanted, &built.id.to_string(), &item)? {
            return Ok(());
        }
        let Some(target) = &wanted.target else {
            self.connectors.push(built.clone());
            self.add(&wanted, Step::CreateConnector(built));
            return Ok(());
        };
        let current = self.stored.connector(target)?;
        drop_unchanged(&mut item, &wanted.current, &["url"]);
        let patch: ConnectorPatch = json::typed(item, "body")?;
        let update = patch.prepare(current, self.request.by_operator, outbound, master_key).await?;
        self.connectors.retain(|other| other.id != current.id);
        self.connectors.push(update.applied_to(current.clone(), master_key)?);
        self.add(&wanted, Step::UpdateConnector(current.clone(), Box::new(update)));
        Ok(())
    }

    fn plan_base(&mut self, wanted: Wanted) -> Result<()> {
        let name = validate::name("name", &json::typed::<BaseItem>(wanted.fields.clone(), "body")?.name)?;
        let id = KnowledgeBaseId::generate();
        if !self.note(&wanted, &id.to_string(), &json!({"name": name}))? {
            return Ok(());
        }
        match &wanted.target {
            Some(target) => self.add(&wanted, Step::RenameBase(self.stored.base(target)?.clone(), name)),
            None => self.add(&wanted, Step::CreateBase(id, name)),
        }
        Ok(())
    }

    async fn plan_channel(&mut self, item: &Item) -> Result<()> {
        let mut fields = json!({"enabled": false, "config": {}});
        for (name, value) in item.iter().filter(|(_, value)| !value.is_null()) {
            fields[name] = value.clone();
        }
        self.plan.refs.resolve_in(Kind::Channel, &mut fields)?;
        let update: ChannelUpdate = json::typed(fields, "body")?;
        let (channel, set_by_operator) = trust::revise(self.stored.channel.clone(), update, self.request.by_operator)?;
        let current = items::channel(&self.stored.channel.channel);
        if self.report(Action::Update, Kind::Channel, "channel", None, current, items::channel(&channel)) {
            self.request.rights.require::<ManageTrust>()?;
            trust::check_addresses(&channel, set_by_operator, &self.services.outbound).await?;
            self.plan.steps.push((Kind::Channel.section().into(), Step::SaveChannel { channel, set_by_operator }));
        }
        Ok(())
    }

    fn plan_deletions(&mut self, listed: &HashSet<&str>) -> Result<()> {
        let stored = self.stored;
        let mut slugs = Vec::new();
        for kind in Kind::LISTED.into_iter().filter(|kind| self.request.configuration.items(*kind).is_some()) {
            for target in stored.targets(kind).into_iter().filter(|target| !listed.contains(stored.refs.ref_of(target)))
            {
                let r#ref = stored.refs.ref_of(&target).to_owned();
                let step = match kind {
                    Kind::Provider => Some(Step::DeleteProvider(stored.provider(&target)?.clone())),
                    Kind::Connector => Some(Step::DeleteConnector(stored.connector(&target)?.clone())),
                    Kind::KnowledgeBase if self.request.dry_run => {
                        Some(Step::CheckBaseIsUnused(stored.base(&target)?.clone()))
                    }
                    Kind::KnowledgeBase => Some(Step::DeleteBase(stored.base(&target)?.clone())),
                    Kind::Agent | Kind::Channel => None,
                };
                match step {
                    Some(step) => self.plan.steps.push((format!("{}.{ref}", kind.section()), step)),
                    None => slugs.push(target.clone()),
                }
                self.plan.changes.push(ItemChange {
                    action: Action::Delete,
                    kind,
                    r#ref,
                    id: Some(target),
                    fields: Vec::new(),
                });
            }
        }
        if !slugs.is_empty() {
            self.ready_for_renames.extend(slugs.clone());
            self.plan.steps.push((Kind::Agent.section().into(), Step::DeleteAgents(slugs)));
        }
        Ok(())
    }

    pub(super) fn add(&mut self, wanted: &Wanted, step: Step) {
        self.plan.steps.push((wanted.path.clone(), step));
    }

    /// Notes what `item` changes, and gives whether that is anything. `new_target` is used if it has no resource yet.
    pub(super) fn note(&mut self, wanted: &Wanted, new_target: &str, item: &Value) -> Result<bool> {
        for Kept { path, variable } in &wanted.kept {
            if secrets::destination(item, path) != secrets::destination(&wanted.current, path) {
                return Err(Error::invalid(
                    path,
                    format!("{variable} is not set, and the stored secret is for another address"),
                ));
            }
            self.plan
                .warnings
                .push(format!("{}.{path}: {variable} is not set, so the stored secret stays.", wanted.path));
        }
        let (action, target) =
            wanted.target.as_deref().map_or((Action::Create, new_target), |target| (Action::Update, target));
        self.plan.refs.add(&wanted.r#ref, wanted.kind, target);
        Ok(self.report(action, wanted.kind, &wanted.r#ref, Some(target), wanted.current.clone(), item.clone()))
    }

    fn report(
        &mut self,
        action: Action,
        kind: Kind,
        r#ref: &str,
        target: Option<&str>,
        mut before: Value,
        mut after: Value,
    ) -> bool {
        if before == after {
            return false;
        }
        secrets::mask(kind, &mut before, &mut after);
        self.plan.refs.name_in(kind, &mut before);
        self.plan.refs.name_in(kind, &mut after);
        let fields = json::differences(&before, &after);
        self.plan.changes.push(ItemChange {
            action,
            kind,
            r#ref: r#ref.to_owned(),
            id: target.map(String::from),
            fields,
        });
        true
    }
}

fn ref_of(item: &Item) -> Result<&str> {
    let r#ref = item
        .get("ref")
        .and_then(Value::as_str)
        .ok_or_else(|| Error::invalid("ref", "is required, and must be text"))?;
    refs::check(r#ref).map(|()| r#ref)
}

fn drop_unchanged(item: &mut Value, current: &Value, names: &[&str]) {
    if let Some(fields) = item.as_object_mut() {
        fields.retain(|name, value| !names.contains(&name.as_str()) || *value != current[name]);
    }
}
