//! Checks a runtime against the world outside as it is saved. That takes time, so it comes before any lock.

use super::Services;
use super::remote::backend::{AgentRef, Backend};
use super::remote::probe::{self, Depth, ProbeResult};
use crate::base::error::{Code, Error, Result};
use crate::base::outbound::policy::Purpose;
use crate::base::outbound::{self, UrlTrust};
use crate::features::agents::{VettedRuntime, output_schema};
use crate::features::upstream_oauth;
use crate::model::agent::remote::{RemoteSecrets, RemoteSpec};
use crate::model::agent::spec::RuntimeSpec;
use crate::model::ids::OrgId;
use crate::store::entity::agent;

/// `old` is the agent that is being changed, if any.
pub(crate) async fn vet(
    services: &Services,
    org_id: OrgId,
    old: Option<&agent::Model>,
    runtime: RuntimeSpec,
    by_operator: bool,
) -> Result<VettedRuntime> {
    if let Some(schema) = runtime.output_schema()
        && old.is_none_or(|old| old.runtime.output_schema() != Some(schema))
    {
        output_schema::vet(org_id, schema).await?;
    }
    let mut vetted = VettedRuntime::local(runtime);
    vetted.agent_id = old.map_or(vetted.agent_id, |old| old.id);
    let agent_id = vetted.agent_id;
    let spec = match &mut vetted.runtime {
        RuntimeSpec::Remote(spec) => spec,
        RuntimeSpec::Acp(spec) => {
            services.catalog.current().command(&spec.command, org_id)?;
            return Ok(vetted);
        }
        RuntimeSpec::Echo {} | RuntimeSpec::Llm(_) => return Ok(vetted),
    };
    spec.check_shape("runtime")?;
    let stored = old.and_then(|old| old.sealed_secrets.as_deref());
    let was = old.map(|old| old.runtime.unsealed(&services.master_key, agent_id, stored));
    let mut stored = RemoteSecrets::open(&services.master_key, agent_id, stored).unwrap_or_default();
    let given_card_url = spec.card_url.clone();
    spec.restore_urls(&stored);
    spec.check_url_is_whole()?;
    let old = if let Some(RuntimeSpec::Remote(was)) = &was { old.zip(Some(was)) } else { None };
    let version = old.map_or(0, |(old, _)| old.version);
    let unmoved = old.filter(|(_, was)| was.same_address(spec));
    vetted.set_by_operator = unmoved.map_or(by_operator, |(old, _)| old.set_by_operator);
    if spec.service.is_some() && !vetted.set_by_operator {
        return Err(Error::invalid("runtime.service", "can be set only by a platform admin").with_code(Code::Forbidden));
    }
    if let Some(url) = &spec.url {
        services.outbound.check("runtime.url", url, UrlTrust::of(vetted.set_by_operator, Purpose::Remote)).await?;
    }
    let stays = old.is_some_and(|(_, was)| same_origin(was, spec));
    if !stays && spec.card_url != given_card_url {
        return Err(Error::invalid(
            "runtime.card_url",
            "is sealed for another origin, so give it again or leave it out",
        ));
    }
    let stored_oauth = old.and_then(|(_, was)| was.oauth()).zip(stored.oauth.take());
    let mut secrets = spec.take_secrets(if stays { stored } else { RemoteSecrets::default() });
    if let Some(oauth) = spec.identity.as_mut().and_then(|identity| identity.oauth.as_mut()) {
        const ROOT: &str = "runtime.identity.oauth";
        oauth.check_secret(ROOT, stored_oauth.as_ref().map(|(was, _)| *was))?;
        let taken = secrets.oauth.insert(oauth.take_secrets(stored_oauth, stays, by_operator));
        let trust = UrlTrust::of(taken.set_by_operator, Purpose::Remote);
        upstream_oauth::check_address(&services.outbound, ROOT, oauth, trust).await?;
    }
    spec.hide_urls(&mut secrets);
    vetted.sealed_secrets = secrets.seal(&services.master_key, agent_id);

    let agent_ref = AgentRef {
        org_id,
        agent_id,
        version,
        set_by_operator: vetted.set_by_operator,
        sealed_secrets: vetted.sealed_secrets.as_deref(),
    };
    match probe::examine(&Backend::of(spec, &agent_ref, services)?, Depth::Routine).await {
        ProbeResult::Usable(_) => {}
        ProbeResult::Doubtful(cause) => vetted.warnings.push(format!("The remote agent failed its check: {cause}.")),
        ProbeResult::Down(cause) => vetted.warnings.push(format!("The remote agent could not be checked: {cause}.")),
        ProbeResult::Unsuitable(why) => return Err(Error::invalid("runtime.url", why)),
    }
    Ok(vetted)
}

fn same_origin(was: &RemoteSpec, now: &RemoteSpec) -> bool {
    match (&was.url, &now.url) {
        (Some(was), Some(now)) => outbound::same_origin(was, now),
        _ => was.service.is_some() && was.service == now.service,
    }
}
