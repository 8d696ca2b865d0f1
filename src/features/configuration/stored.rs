//! All that an organization has configured, read at one moment.

use sea_orm::{ColumnTrait, ConnectionTrait, EntityTrait, QueryFilter, QueryOrder};
use serde_json::{Value, json};

use super::refs::Refs;
use super::{Kind, items};
use crate::base::error::{Error, Result};
use crate::base::secrets::MasterKey;
use crate::features::channels::{self, StoredChannel};
use crate::features::keys::grants;
use crate::features::{agents, connectors, keys};
use crate::model::ids::{AgentId, ChannelId, OrgId};
use crate::store::entity::{agent, api_key, connector, key_grant, knowledge_base, provider};
use crate::store::transaction::Transaction;
use crate::store::{Db, json_row, sql};

pub(crate) struct Stored {
    pub(crate) providers: Vec<provider::Model>,
    pub(crate) connectors: Vec<connector::Model>,
    pub(crate) bases: Vec<knowledge_base::Model>,
    pub(crate) agents: Vec<agent::Model>,
    pub(crate) channel: StoredChannel,
    pub(crate) refs: Refs,
    keys: Vec<api_key::Model>,
    grants: Vec<key_grant::Model>,
    version: String,
}

/// It changes whenever any of it does.
async fn version(db: &impl ConnectionTrait, org_id: OrgId) -> Result<String> {
    const VERSION: &str = "
        SELECT to_json(md5(coalesce(string_agg(id::text || version, '' ORDER BY id), '')))::text FROM (
            SELECT id, version::text FROM provider WHERE org_id = $1
            UNION ALL SELECT id, version::text FROM connector WHERE org_id = $1
            UNION ALL SELECT id, name FROM knowledge_base WHERE org_id = $1
            UNION ALL SELECT id, version::text FROM agent WHERE org_id = $1
            UNION ALL SELECT id, version::text FROM channel WHERE id = $1
            UNION ALL SELECT id, name FROM api_key WHERE org_id = $1 AND revoked_at IS NULL
            UNION ALL SELECT id, version::text FROM key_grant WHERE org_id = $1
        ) everything";
    json_row(db, sql(VERSION, [org_id.into()])).await
}

impl Stored {
    pub(crate) async fn read_at_one_moment(db: &Db, org_id: OrgId) -> Result<Self> {
        let txn = Transaction::begin(db).await?;
        txn.execute_unprepared("SET TRANSACTION ISOLATION LEVEL REPEATABLE READ READ ONLY").await?;
        let providers = provider::Entity::find().filter(provider::Column::OrgId.eq(org_id));
        let bases = knowledge_base::Entity::find().filter(knowledge_base::Column::OrgId.eq(org_id));
        let grants = key_grant::Entity::find().filter(key_grant::Column::OrgId.eq(org_id));
        let mut stored = Self {
            providers: providers.order_by_asc(provider::Column::Id).all(&txn).await?,
            connectors: connectors::of_org(&txn, org_id).await?,
            bases: bases.order_by_asc(knowledge_base::Column::Id).all(&txn).await?,
            agents: agents::of_org(org_id).order_by_asc(agent::Column::Id).all(&txn).await?,
            channel: channels::load(&txn, ChannelId::of_org(org_id)).await?,
            keys: keys::of_org(org_id).all(&txn).await?,
            grants: grants.order_by_asc(key_grant::Column::KeyId).all(&txn).await?,
            version: version(&txn, org_id).await?,
            refs: Refs::default(),
        };
        for slugs in
            stored.channel.channel.config.allowed_agents.iter_mut().filter_map(|allowed| allowed.agents.as_mut())
        {
            // An agent that has been deleted has no ref.
            slugs.retain(|slug| stored.agents.iter().any(|agent| agent.slug == *slug));
        }
        let resources =
            Kind::LISTED.into_iter().flat_map(|kind| stored.named(kind).into_iter().map(move |one| (kind, one)));
        stored.refs = Refs::load(&txn, org_id, resources.collect()).await?;
        txn.commit().await?;
        Ok(stored)
    }

    pub(crate) async fn is_current(&self, txn: &Transaction, org_id: OrgId) -> Result<bool> {
        Ok(version(txn, org_id).await? == self.version)
    }

    /// Each resource's target and name. A target is what others store to name it: an agent's slug, or an id.
    fn named(&self, kind: Kind) -> Vec<(String, &str)> {
        match kind {
            Kind::Provider => self.providers.iter().map(|row| (row.id.to_string(), row.name.as_str())).collect(),
            Kind::Connector => self.connectors.iter().map(|row| (row.id.to_string(), row.name.as_str())).collect(),
            Kind::KnowledgeBase => self.bases.iter().map(|row| (row.id.to_string(), row.name.as_str())).collect(),
            Kind::Agent => self.agents.iter().map(|row| (row.slug.clone(), row.name.as_str())).collect(),
            Kind::Channel => Vec::new(),
        }
    }

    /// Oldest first.
    pub(crate) fn targets(&self, kind: Kind) -> Vec<String> {
        self.named(kind).into_iter().map(|(target, _)| target).collect()
    }

    pub(crate) fn provider(&self, target: &str) -> Result<&provider::Model> {
        let id = target.parse().ok();
        self.providers.iter().find(|row| Some(row.id) == id).ok_or_else(|| Error::not_found("provider"))
    }

    pub(crate) fn connector(&self, target: &str) -> Result<&connector::Model> {
        let id = target.parse().ok();
        self.connectors.iter().find(|row| Some(row.id) == id).ok_or_else(|| Error::not_found("connector"))
    }

    pub(crate) fn base(&self, target: &str) -> Result<&knowledge_base::Model> {
        let id = target.parse().ok();
        self.bases.iter().find(|row| Some(row.id) == id).ok_or_else(|| Error::not_found("knowledge base"))
    }

    pub(crate) fn agent(&self, slug: &str) -> Result<&agent::Model> {
        self.agents.iter().find(|row| row.slug == slug).ok_or_else(|| Error::not_found("agent"))
    }

    /// See [`items`]. An agent's has its `grants`, by the key's label.
    pub(crate) fn item(&self, kind: Kind, target: &str, key: &MasterKey) -> Result<Value> {
        match kind {
            Kind::Provider => items::provider(self.provider(target)?, key),
            Kind::Connector => items::connector(self.connector(target)?, key),
            Kind::KnowledgeBase => Ok(json!({"name": self.base(target)?.name})),
            Kind::Channel => Ok(items::channel(&self.channel.channel)),
            Kind::Agent => {
                let agent = self.agent(target)?;
                let mut item = items::agent(agent, key)?;
                item["grants"] =
                    self.grants_of(agent.id).map(|(key, grant)| (self.label(key), grants::terms_of(grant))).collect();
                Ok(item)
            }
        }
    }

    pub(crate) fn grants_of(&self, agent_id: AgentId) -> impl Iterator<Item = (&api_key::Model, &key_grant::Model)> {
        let own = self.grants.iter().filter(move |grant| grant.agent_id == agent_id);
        own.filter_map(|grant| Some((self.keys.iter().find(|key| key.id == grant.key_id)?, grant)))
    }

    /// A key's name, or its id if another has that name too.
    pub(crate) fn label(&self, key: &api_key::Model) -> String {
        let is_shared = self.keys.iter().any(|other| other.id != key.id && other.name == key.name);
        if is_shared { key.id.to_string() } else { key.name.clone() }
    }

    pub(crate) fn key(&self, label: &str) -> Result<Option<&api_key::Model>> {
        let id = label.parse().ok();
        match self.keys.iter().filter(|key| key.name == label || Some(key.id) == id).collect::<Vec<_>>()[..] {
            [] => Ok(None),
            [key] => Ok(Some(key)),
            _ => Err(Error::invalid("key", "is the name of several keys. Give the id of one")),
        }
    }
}
