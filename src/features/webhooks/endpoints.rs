//! Checks the URL that an organization gives for one of its own webhooks.

use crate::base::clock;
use crate::base::error::Result;
use crate::base::outbound::policy::Purpose;
use crate::base::outbound::{Outbound, UrlTrust};
use crate::base::secrets::{MasterKey, Secret, urls};
use crate::features::webhooks::credentials::Credentials;
use crate::features::webhooks::topics::Topic;
use crate::model::ids::OrgId;
use crate::store::Db;
use crate::store::entity::webhook_endpoint::Model;

pub(crate) struct NewEndpoint<'a> {
    pub(crate) org_id: OrgId,
    pub(crate) topic: Topic,
    pub(crate) url: &'a str,
    /// The request's name for `url`, for errors.
    pub(crate) url_field: &'a str,
    pub(crate) token: Option<Secret>,
    pub(crate) set_by_operator: bool,
}

/// Builds the row. It looks the URL's host up, so it runs before the organization is locked.
pub(crate) async fn prepare(
    new: NewEndpoint<'_>,
    db: &Db,
    outbound: &Outbound,
    master_key: &MasterKey,
) -> Result<Model> {
    let NewEndpoint { org_id, topic, url, url_field, token, set_by_operator } = new;
    let id = topic.endpoint_id(org_id);
    // A sealed URL is shown as its origin, and sending that back keeps the whole of it.
    let sealed_url = match topic.endpoint(db, org_id).await? {
        Some(stored) if stored.url == url.trim() => Credentials::of(&stored, master_key)?.url,
        _ => None,
    };
    let trust = UrlTrust::of(set_by_operator, Purpose::Webhook);
    let url = outbound.check(url_field, sealed_url.as_deref().unwrap_or(url), trust).await?.to_string();
    let shown = urls::shown(&url);
    let mut credentials = Credentials::checked(token, None, None)?;
    credentials.url = (shown != url).then_some(url);
    Ok(Model {
        id,
        org_id,
        task_id: None,
        agent_id: None,
        caller_id: None,
        name: topic.name.into(),
        url: shown,
        set_by_operator,
        version: None,
        audience: id.into(),
        scheme: None,
        sealed_credentials: credentials.seal(master_key, id),
        sealed_for: id.into(),
        created_at: clock::now(),
    })
}
