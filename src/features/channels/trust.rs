//! Keeps an edit of a channel from lending the operator's trust to a tenant, or taking a tenant's for granted.

use crate::base::error::{Code, Error, Result};
use crate::base::outbound::policy::Purpose;
use crate::base::outbound::{Outbound, UrlTrust};
use crate::features::agents;
use crate::features::auth::permission::{Manage, OrgRights};
use crate::features::auth::principal::Principal;
use crate::features::channels::config::{Channel, ChannelUpdate};
use crate::features::channels::{StoredChannel, load};
use crate::model::ids::ChannelId;
use crate::store::change::Change;

/// Checks that the platform's channel may be pointed at an agent. `allow_jwt` is its organization's consent to that,
/// unless the organization has issuers of its own: then it may have meant only those.
pub(crate) async fn require_consent(change: &Change, admin: &Principal, slug: &str) -> Result<()> {
    let Some(agent) = agents::by_slug(&change.txn, slug).await? else { return Ok(()) };
    let has_own_issuers =
        !load(&change.txn, ChannelId::of_org(agent.org_id)).await?.channel.config.trusted_issuers.is_empty();
    if has_own_issuers && !OrgRights::of(&change.txn, admin, agent.org_id).await?.has::<Manage>() {
        let problem =
            format!("the organization of {slug:?} has its own issuers, so this needs support access from its owner");
        return Err(Error::invalid("config.agent", problem).with_code(Code::Forbidden));
    }
    Ok(())
}

/// Gives an organization's new channel, and whether its URLs count as the operator's, which may lead to private
/// addresses. They do not if a platform admin's edit keeps a URL that the tenant wrote.
pub(crate) fn revise(old: StoredChannel, update: ChannelUpdate, by_platform_admin: bool) -> Result<(Channel, bool)> {
    if update.config.is_none() {
        return Ok((update.applied_to(old.channel)?, old.set_by_operator));
    }
    let channel = update.applied_to(old.channel.clone())?;
    let was_listed = |url: &String| old.channel.config.trusted_issuers.iter().any(|issuer| issuer.jwks_url == *url);
    let keeps_tenants_url =
        !old.set_by_operator && channel.config.trusted_issuers.iter().any(|issuer| was_listed(&issuer.jwks_url));
    Ok((channel, by_platform_admin && !keeps_tenants_url))
}

/// It looks hosts up, so it runs before the organization is locked.
pub(crate) async fn check_addresses(channel: &Channel, by_operator: bool, outbound: &Outbound) -> Result<()> {
    let checks = channel.config.trusted_issuers.iter().enumerate().map(async |(index, issuer)| {
        let field = format!("config.trusted_issuers[{index}].jwks_url");
        outbound.check(&field, &issuer.jwks_url, UrlTrust::of(by_operator, Purpose::Jwks)).await
    });
    futures_util::future::try_join_all(checks).await.map(drop)
}
