//! An organization's configuration as one document, in which items name each other by `ref` and hold no secret.
//!
//! [`stored`] reads what the organization has, and [`items`] writes each resource as an item. [`refs`] and [`secrets`]
//! translate an item between that form and the document's. The engine applies a document, since that can cancel tasks.

pub(crate) mod items;
pub(crate) mod refs;
pub(crate) mod secrets;
pub(crate) mod stored;

use serde::{Deserialize, Serialize};
use serde_json::{Map, Value, json};
use utoipa::ToSchema;

use self::secrets::Variables;
use self::stored::Stored;
use crate::base::error::{Code, Error, Result};
use crate::base::http::present;
use crate::base::json::Difference;
use crate::base::secrets::MasterKey;
use crate::base::yaml;
use crate::model::ids::OrgId;
use crate::store::Db;

pub(crate) const MAX_FILE_BYTES: usize = 2 << 20;
pub(crate) const MAX_ITEMS: usize = 500;

pub(crate) type Item = Map<String, Value>;

/// Each item has a `ref`, and the fields that make such a resource. A section that is left out is not touched, even
/// by `prune`. One can have 500 items.
#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub(crate) struct Configuration {
    #[serde(default, deserialize_with = "present")]
    #[schema(value_type = Option<Vec<Object>>)]
    providers: Option<Option<Vec<Item>>>,
    #[serde(default, deserialize_with = "present")]
    #[schema(value_type = Option<Vec<Object>>)]
    connectors: Option<Option<Vec<Item>>>,
    /// Without their documents.
    #[serde(default, deserialize_with = "present")]
    #[schema(value_type = Option<Vec<Object>>)]
    knowledge_bases: Option<Option<Vec<Item>>>,
    /// Each can also have `a2a` and `grants`.
    #[serde(default, deserialize_with = "present")]
    #[schema(value_type = Option<Vec<Object>>)]
    agents: Option<Option<Vec<Item>>>,
    /// The organization's own issuers and allowed agents.
    #[schema(value_type = Option<Object>)]
    pub(crate) channel: Option<Item>,
}

impl Configuration {
    /// `None` if the section is left out. YAML makes one null when all of its items are commented out.
    pub(crate) fn items(&self, kind: Kind) -> Option<&[Item]> {
        let section = match kind {
            Kind::Provider => &self.providers,
            Kind::Connector => &self.connectors,
            Kind::KnowledgeBase => &self.knowledge_bases,
            Kind::Agent => &self.agents,
            Kind::Channel => &None,
        };
        section.as_ref().map(|items| items.as_deref().unwrap_or_default())
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "snake_case")]
#[schema(as = ItemKind)]
pub(crate) enum Kind {
    Provider,
    Connector,
    KnowledgeBase,
    Agent,
    Channel,
}

impl Kind {
    /// Those whose section is a list. Each can name only the ones before it, and agents each other.
    pub(crate) const LISTED: [Self; 4] = [Self::Provider, Self::Connector, Self::KnowledgeBase, Self::Agent];

    pub(crate) fn section(self) -> &'static str {
        match self {
            Self::Provider => "providers",
            Self::Connector => "connectors",
            Self::KnowledgeBase => "knowledge_bases",
            Self::Agent => "agents",
            Self::Channel => "channel",
        }
    }

    pub(crate) fn noun(self) -> &'static str {
        match self {
            Self::Provider => "provider",
            Self::Connector => "connector",
            Self::KnowledgeBase => "knowledge base",
            Self::Agent => "agent",
            Self::Channel => "channel",
        }
    }
}

/// What applying a configuration changed, or would change.
#[derive(Serialize, Deserialize, ToSchema)]
pub(crate) struct Applied {
    pub(crate) dry_run: bool,
    pub(crate) changes: Vec<ItemChange>,
    pub(crate) warnings: Vec<String>,
}

#[derive(Serialize, Deserialize, ToSchema)]
pub(crate) struct ItemChange {
    #[schema(inline)]
    pub(crate) action: Action,
    pub(crate) kind: Kind,
    pub(crate) r#ref: String,
    /// An agent's slug, or anything else's id. Null for the channel, and for what a dry run would create.
    pub(crate) id: Option<String>,
    /// A secret shows as `[secret]`, or as `[new secret]`.
    pub(crate) fields: Vec<Difference>,
}

#[derive(Clone, Copy, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Action {
    Create,
    Update,
    Delete,
}

/// A file's contents. One that is empty, or only comments, has no sections.
pub(crate) fn read_file(bytes: &[u8]) -> Result<yaml::Document> {
    if bytes.len() > MAX_FILE_BYTES {
        return Err(Error::new(Code::BodyTooLarge, format!("it is over the limit of {} MiB", MAX_FILE_BYTES >> 20)));
    }
    let mut document = yaml::read(bytes, MAX_FILE_BYTES)?;
    if document.value.is_null() {
        document.value = json!({});
    }
    Ok(document)
}

/// The refs that it makes up are stored, so that the document still means the same resources after they are renamed.
pub(crate) async fn export(db: &Db, master_key: &MasterKey, org_id: OrgId) -> Result<Value> {
    let stored = Stored::read_at_one_moment(db, org_id).await?;
    stored.refs.store_made_up(db, org_id).await?;
    let mut variables = Variables::default();
    let mut document = Map::new();
    for kind in Kind::LISTED {
        let mut section = Vec::new();
        for target in stored.targets(kind) {
            let r#ref = stored.refs.ref_of(&target);
            let mut item = stored.item(kind, &target, master_key)?;
            variables.replace_secrets(kind, r#ref, &mut item);
            stored.refs.name_in(kind, &mut item);
            section.push(items::for_file(r#ref, item));
        }
        document.insert(kind.section().into(), section.into());
    }
    let mut channel = items::channel(&stored.channel.channel);
    stored.refs.name_in(Kind::Channel, &mut channel);
    document.insert(Kind::Channel.section().into(), channel);
    Ok(document.into())
}

/// Calls `visit` with the path and the text of each string that `pattern` leads to. A `*` in that stands for each item of a
/// list, or each field of an object.
fn each_text(value: &mut Value, path: &str, pattern: &str, visit: &mut dyn FnMut(&str, &mut String)) {
    let (step, rest) = pattern.split_once('.').unwrap_or((pattern, ""));
    let dot = if path.is_empty() { "" } else { "." };
    match value {
        Value::String(text) if pattern.is_empty() => visit(path, text),
        Value::Array(items) if step == "*" => {
            for (index, item) in items.iter_mut().enumerate() {
                each_text(item, &format!("{path}[{index}]"), rest, visit);
            }
        }
        Value::Object(fields) => {
            for (name, field) in fields.iter_mut().filter(|(name, _)| step == "*" || step == *name) {
                each_text(field, &format!("{path}{dot}{name}"), rest, visit);
            }
        }
        _ => {}
    }
}
