//! Checks the URL that an organization gives for one of its own webhooks.

use crate::api::app::App;
use crate::api::extract::InOrg;
use crate::base::clock;
use crate::base::error::Result;
use crate::base::outbound::UrlTrust;
use crate::base::outbound::policy::Purpose;
use crate::base::secrets::{Secret, urls};
use crate::features::auth::permission::Permission;
use crate::features::webhooks::credentials::Credentials;
use crate::features::webhooks::topics::Topic;
use crate::store::entity::webhook_endpoint::Model;

/// An endpoint that is ready to save. Its address is looked up, so this comes before any lock. The URL
/// that is shown stands for the one that is stored.
pub async fn checked_endpoint(
    app: &App,
    topic: Topic,
    org: &InOrg<impl Permission>,
    (field, url): (&str, &str),
    token: Option<Secret>,
) -> Result<Model> {
    let (id, set_by_operator) = (topic.endpoint_id(org.id), org.login.user.platform_admin);
    let stored = topic.endpoint(&app.db, org.id).await?.filter(|stored| stored.url == url.trim());
    let kept = stored.map(|stored| Credentials::of(&stored, &app.master_key)).transpose()?.and_then(|kept| kept.url);
    let reach = UrlTrust::of(set_by_operator, Purpose::Webhook);
    let url = app.outbound.check(field, kept.as_deref().unwrap_or(url), reach).await?.to_string();
    let shown = urls::shown(&url);
    let mut credentials = Credentials::checked(token, None, None)?;
    credentials.url = (shown != url).then_some(url);
    Ok(Model {
        id,
        org_id: org.id,
        task_id: None,
        agent_id: None,
        caller_id: None,
        name: topic.name.into(),
        url: shown,
        set_by_operator,
        version: None,
        audience: id.into(),
        scheme: None,
        sealed_credentials: credentials.seal(&app.master_key, id),
        sealed_for: id.into(),
        created_at: clock::now(),
    })
}
