//! An organization's own issuers open its own agents, and nobody else's.

use serde_json::json;

use crate::support::assertions::assert_mentions;
use crate::support::caller::{Caller, answer, message, refusal};
use crate::support::channel::{Enterprise, SERVED, UNAUTHENTICATED, codes, enabled, knock, with};
use crate::support::issuer::{Issuer, allowed};
use crate::support::tenant::Tenant;

/// Another organization with an open agent, which trusts `issuer`. Gives the agent's slug too.
async fn neighbour(enterprise: &Enterprise, issuer: &Issuer) -> (Tenant, String) {
    let tenant = Tenant::new(&enterprise.rig.server).await;
    let slug = tenant.echo_agent().await;
    tenant.configure(&slug, json!({"allow_jwt": true})).await;
    tenant.owner.put("/channels/a2a", enabled(issuer.config(json!({})))).await.expect(200);
    (tenant, slug)
}

fn caller(tenant: &Tenant, slug: &str, token: &str) -> Caller {
    Caller { client: tenant.endpoint(slug).bearing(token) }
}

#[tokio::test]
async fn its_issuers_open_only_its_agents_that_allow_jwt() {
    let enterprise = Enterprise::echo().await;
    let (tenant, token) = (&enterprise.rig.tenant, enterprise.issuer.direct("alice"));
    let alice = enterprise.at_endpoint(&token);
    assert_eq!(refusal(alice.try_send(message("Hi")).await, 401), "UNAUTHENTICATED", "the platform's issuer");

    let saved = enterprise.save_own(json!({})).await;
    assert_eq!(tenant.owner.get("/channels/a2a").await.expect(200), saved);
    assert_eq!(answer(&alice.send(message("Hi")).await), "Hi");
    assert_eq!(answer(&enterprise.rig.caller.send(message("Hi")).await), "Hi", "keys still work");
    let closed = caller(tenant, &tenant.echo_agent().await, &token).try_send(message("Hi")).await.expect(404);
    assert_eq!(caller(tenant, "no-such-agent", &token).try_send(message("Hi")).await.expect(404), closed);

    tenant.owner.put("/channels/a2a", with(saved, json!({"enabled": false}))).await.expect(200);
    assert_eq!(knock(&alice).await.0, 401);
}

#[tokio::test]
async fn the_agents_endpoint_keeps_its_own_codes_and_rules_for_tokens() {
    let enterprise = Enterprise::echo().await;
    enterprise.save_own(json!({"allowed_agents": [with(allowed("planner"), json!({"rate_limit": 1}))]})).await;
    let acting = |actor, user| enterprise.at_endpoint(&enterprise.issuer.delegated(actor, user));
    assert_eq!(knock(&acting("planner", "alice")).await, SERVED);
    assert_eq!(knock(&acting("planner", "bob")).await, (429, -32000));
    assert_eq!(knock(&acting("other", "bob")).await, (403, -32000));
    let expired = enterprise.issuer.token(json!({"exp": 1}));
    assert_eq!(knock(&enterprise.at_endpoint(&expired)).await, (401, -32000));
    let nameless = with(message("Hi"), json!({"messageId": null}));
    assert_eq!(codes(enterprise.at_endpoint(&enterprise.issuer.direct("bob")).try_send(nameless).await), (200, -32602));
}

#[tokio::test]
async fn one_tenants_issuer_never_opens_anothers_agent_even_with_the_same_iss_and_kid() {
    let (enterprise, mut theirs) = (Enterprise::echo().await, Issuer::start().await);
    theirs.key.kid = enterprise.issuer.key.kid.clone();
    theirs.publish([theirs.key.jwk()]);
    enterprise.save_own(json!({})).await;
    let (tenant, slug) = neighbour(&enterprise, &theirs).await;
    let (our_token, their_token) = (enterprise.issuer.direct("alice"), theirs.direct("alice"));

    // Each goes first at home, so that its keys are cached.
    assert_eq!(knock(&caller(&tenant, &slug, &their_token)).await, SERVED);
    assert_eq!(knock(&enterprise.at_endpoint(&our_token)).await, SERVED);
    for astray in [enterprise.at_endpoint(&their_token), caller(&tenant, &slug, &our_token)] {
        assert!([401, 404].contains(&knock(&astray).await.0));
    }
    assert_eq!(knock(&enterprise.bearing(&their_token)).await, UNAUTHENTICATED);

    let check = async |token| tenant.owner.post("/channels/a2a/check", json!({"token": token})).await.expect(200);
    assert_eq!(check(&their_token).await["valid"], true);
    assert_eq!(check(&our_token).await["failed_step"], "signature");
}

#[tokio::test]
async fn an_organizations_issuer_cannot_read_the_tasks_of_the_platform_channels_users() {
    let (enterprise, own) = (Enterprise::echo().await, Issuer::start().await);
    enterprise.rig.tenant.owner.put("/channels/a2a", enabled(own.config(json!({})))).await.expect(200);
    let task = enterprise.user("alice").send(message("Hi")).await;
    let namesake = enterprise.at_endpoint(&own.direct("alice"));
    assert_eq!(codes(namesake.rpc("GetTask", json!({"id": task["id"]})).await), (200, -32001));
}

#[tokio::test]
async fn an_organization_cannot_name_anothers_agent() {
    let enterprise = Enterprise::echo().await;
    let (tenant, _) = neighbour(&enterprise, &enterprise.issuer).await;
    let config = enterprise.issuer.config(json!({"agent": enterprise.rig.slug}));
    assert_mentions(&tenant.owner.put("/channels/a2a", enabled(config)).await.expect(400)["detail"], "config.agent");
}
