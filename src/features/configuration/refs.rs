//! The names by which a configuration knows resources.

use std::collections::HashMap;

use sea_orm::ConnectionTrait;
use serde_json::Value;

use super::{Kind, each_text};
use crate::base::error::{Error, Result};
use crate::base::json;
use crate::model::ids::OrgId;
use crate::store::{json_rows, sql};

const MAX_CHARS: usize = 100;
const MAX_STEM_CHARS: usize = 48;

/// Where one kind of item names another kind.
const LINKS: [(Kind, &str, Kind); 6] = [
    (Kind::Agent, "runtime.provider", Kind::Provider),
    (Kind::Agent, "runtime.fallbacks.*.provider", Kind::Provider),
    (Kind::Agent, "runtime.connectors.*", Kind::Connector),
    (Kind::Agent, "runtime.sub_agents.*", Kind::Agent),
    (Kind::Agent, "a2a.knowledge_base", Kind::KnowledgeBase),
    (Kind::Channel, "config.allowed_agents.*.agents.*", Kind::Agent),
];

#[derive(Clone, Default)]
pub(crate) struct Refs {
    /// By ref.
    targets: HashMap<String, (Kind, String)>,
    /// By target.
    refs: HashMap<String, String>,
    /// The targets of resources that no configuration has named yet.
    made_up: Vec<String>,
}

pub(crate) fn check(r#ref: &str) -> Result<()> {
    let is_plain = r#ref.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"-_.".contains(&byte));
    if is_plain && (1..=MAX_CHARS).contains(&r#ref.len()) {
        return Ok(());
    }
    Err(Error::invalid("ref", format!("must be 1 to {MAX_CHARS} letters, digits, `-`, `_` and `.`")))
}

impl Refs {
    /// `resources` are the organization's, each with its target and its name.
    pub(super) async fn load(
        db: &impl ConnectionTrait,
        org_id: OrgId,
        resources: Vec<(Kind, (String, &str))>,
    ) -> Result<Self> {
        let stored =
            sql("SELECT json_build_array(target, ref)::text FROM resource_ref WHERE org_id = $1", [org_id.into()]);
        let stored: HashMap<String, String> = json_rows::<(String, String)>(db, stored).await?.into_iter().collect();
        let mut refs = Self::default();
        for (kind, (target, _)) in &resources {
            if let Some(r#ref) = stored.get(target) {
                refs.add(r#ref, *kind, target);
            }
        }
        for (kind, (target, name)) in resources.iter().filter(|(_, (target, _))| !stored.contains_key(target)) {
            // Like a slug, it ends in something random, so that a ref which somebody chooses never takes it over.
            let stem: String = slug::slugify(name).chars().take(MAX_STEM_CHARS).collect();
            let mut r#ref =
                if *kind == Kind::Agent { target.clone() } else { format!("{stem}-{}", &target[target.len() - 4..]) };
            while refs.targets.contains_key(&r#ref) {
                r#ref.push('_');
            }
            refs.add(&r#ref, *kind, target);
            refs.made_up.push(target.clone());
        }
        Ok(refs)
    }

    pub(crate) fn add(&mut self, r#ref: &str, kind: Kind, target: &str) {
        self.targets.insert(r#ref.to_owned(), (kind, target.to_owned()));
        self.refs.insert(target.to_owned(), r#ref.to_owned());
    }

    pub(super) async fn store_made_up(&self, db: &impl ConnectionTrait, org_id: OrgId) -> Result<()> {
        const STORE: &str =
            "INSERT INTO resource_ref SELECT $1, * FROM unnest($2::text[], $3::text[]) ON CONFLICT DO NOTHING";
        if !self.made_up.is_empty() {
            let refs: Vec<String> = self.made_up.iter().map(|target| self.ref_of(target).to_owned()).collect();
            db.execute_raw(sql(STORE, [org_id.into(), refs.into(), self.made_up.clone().into()])).await?;
        }
        Ok(())
    }

    /// For a resource that has just been made. The ref may have been that of one which is gone.
    pub(crate) async fn store(&self, db: &impl ConnectionTrait, org_id: OrgId, target: &str) -> Result<()> {
        const STORE: &str = "INSERT INTO resource_ref VALUES ($1, $2, $3) ON CONFLICT (org_id, ref) DO UPDATE SET target = excluded.target";
        db.execute_raw(sql(STORE, [org_id.into(), self.ref_of(target).into(), target.into()])).await?;
        Ok(())
    }

    pub(crate) fn ref_of<'a>(&'a self, target: &'a str) -> &'a str {
        self.refs.get(target).map_or(target, String::as_str)
    }

    pub(crate) fn find(&self, r#ref: &str) -> Option<(Kind, &str)> {
        self.targets.get(r#ref).map(|(kind, target)| (*kind, target.as_str()))
    }

    /// Puts refs in place of the targets that an item names.
    pub(crate) fn name_in(&self, kind: Kind, item: &mut Value) {
        let slugs = sub_agents(item);
        each_text(item, "", "guardrails.*.tool", &mut |_, tool| {
            if let Some(slug) = slugs.iter().find(|slug| slug.eq_ignore_ascii_case(tool)) {
                *tool = self.ref_of(slug).to_owned();
            } else if slugs.iter().any(|slug| self.ref_of(slug) == tool) {
                // A connector's tool has a sub-agent's ref for its name. This glob matches the same, and is no ref.
                *tool = format!("{{{tool}}}");
            }
        });
        for (_, pattern, _) in LINKS.iter().filter(|(from, ..)| *from == kind) {
            each_text(item, "", pattern, &mut |_, text| *text = self.ref_of(text).to_owned());
        }
    }

    /// The reverse of [`Self::name_in`].
    pub(crate) fn resolve_in(&self, kind: Kind, item: &mut Value) -> Result<()> {
        // A guardrail knows a sub-agent by its slug, which is another in each organization.
        let refs = sub_agents(item);
        each_text(item, "", "guardrails.*.tool", &mut |_, tool| {
            if let Some((_, slug)) = self.find(tool).filter(|_| refs.contains(tool)) {
                *tool = slug.to_owned();
            }
        });
        let mut outcome = Ok(());
        for (_, pattern, to) in LINKS.iter().filter(|(from, ..)| *from == kind) {
            each_text(item, "", pattern, &mut |path, text| match self.find(text) {
                Some((found, target)) if found == *to => *text = target.to_owned(),
                _ => outcome = Err(Error::invalid(path, format!("no {} has the ref `{text:.100}`", to.noun()))),
            });
        }
        outcome
    }
}

fn sub_agents(item: &Value) -> Vec<String> {
    json::items(&item["runtime"]["sub_agents"]).iter().filter_map(Value::as_str).map(String::from).collect()
}
