//! The channel's configuration through the API.

use serde_json::{Value, json};

use crate::support::assertions::assert_mentions;
use crate::support::caller::message;
use crate::support::channel::{CHANNEL, Enterprise, FORBIDDEN, SERVED, enabled, knock, with};
use crate::support::issuer::{Issuer, allowed};
use crate::support::rig::Rig;
use crate::support::tenant::Tenant;

/// Changes that spoil [`Issuer::config`], each with what the refusal must name.
pub fn bad_changes(issuer: &Issuer) -> Vec<(Value, &'static str)> {
    let issuers = |changes| json!({"trusted_issuers": [issuer.entry(changes)]});
    let second_issuer = |changes| json!({"trusted_issuers": [issuer.entry(json!({})), issuer.entry(changes)]});
    let agents = |changes| json!({"allowed_agents": [with(allowed("planner"), changes)]});
    let second_agent = |changes| json!({"allowed_agents": [allowed("planner"), with(allowed("planner"), changes)]});
    vec![
        (json!({"task_tll": "1h"}), "task_tll"),
        (json!({"task_ttl": "three days"}), "task_ttl"),
        (json!({"task_ttl": 72}), "task_ttl"),
        (json!({"base_url": "portico.acme.test"}), "base_url"),
        (json!({"require_actor_claim": "perhaps"}), "require_actor_claim"),
        (issuers(json!({"jwks_uri": "x"})), "jwks_uri"),
        (issuers(json!({"jwks_url": null})), "jwks_url"),
        (issuers(json!({"jwks_url": "keys.json"})), "trusted_issuers[0].jwks_url"),
        (issuers(json!({"jwks_url": issuer.site.url.replace("http", "ftp")})), "trusted_issuers[0].jwks_url"),
        (issuers(json!({"audience": null})), "trusted_issuers[0].audience"),
        (issuers(json!({"issuer": ""})), "trusted_issuers[0].issuer"),
        (issuers(json!({"user_claim": "email "})), "trusted_issuers[0].user_claim"),
        (second_issuer(json!({"issuer": "https://else.test"})), "trusted_issuers[1].name"),
        (second_issuer(json!({"name": "Again"})), "trusted_issuers[1].issuer"),
        (agents(json!({"issuer": "Nobody"})), "allowed_agents[0].issuer"),
        (agents(json!({"rate_limit": -1})), "allowed_agents[0].rate_limit"),
        (agents(json!({"max_task": 1})), "max_task"),
        (second_agent(json!({"actor_sub": "buyer"})), "allowed_agents[1].name"),
        (second_agent(json!({"name": "Again"})), "allowed_agents[1].actor_sub"),
    ]
}

#[tokio::test]
async fn every_field_is_kept_and_what_is_read_can_be_saved_again() {
    let enterprise = Enterprise::echo().await;
    let config = json!({
        "agent": enterprise.rig.slug, "base_url": "https://agents.acme.test/gateway", "task_ttl": "12h",
        "default_audience": "everyone", "require_actor_claim": true, "require_linked_user": true,
        "auto_link_by_email": true,
        "trusted_issuers": [enterprise.issuer.entry(json!({"user_claim": "email", "actor_claim": "azp", "trust_email": true}))],
        "allowed_agents": [with(allowed("planner"), json!({"rate_limit": 30, "max_tasks": 5}))],
    });
    assert_eq!(enterprise.save(config.clone()).await, enabled(config.clone()));
    assert_eq!(enterprise.admin.get(CHANNEL).await.expect(200), enabled(config));

    let sparse = enterprise.save(json!({})).await;
    assert_eq!(
        (&sparse["config"]["task_ttl"], &sparse["config"]["require_actor_claim"]),
        (&json!("72h"), &json!(false))
    );
    assert_eq!(enterprise.admin.put(CHANNEL, sparse.clone()).await.expect(200), sparse);
}

#[tokio::test]
async fn a_field_that_is_left_out_stays_as_it_is() {
    let enterprise = Enterprise::echo().await;
    enterprise.save_own(json!({})).await;
    for (client, path) in [(&enterprise.admin, CHANNEL), (&enterprise.rig.tenant.owner, "/channels/a2a")] {
        let on = client.get(path).await.expect(200);
        let off = with(on.clone(), json!({"enabled": false}));
        let config_only = json!({"config": on["config"]});
        for (update, expected) in [
            (json!({}), &on),
            (config_only.clone(), &on),
            (json!({"enabled": false}), &off),
            (config_only, &off),
            (json!({"enabled": true}), &on),
        ] {
            client.put(path, update.clone()).await.expect(200);
            assert_eq!(&client.get(path).await.expect(200), expected, "{path} after {update}");
        }
    }
    assert_eq!(knock(&enterprise.actor("planner", "alice")).await, SERVED);
}

#[tokio::test]
async fn two_changes_at_once_to_different_fields_both_hold() {
    let enterprise = Enterprise::echo().await;
    for (client, path) in [(&enterprise.admin, CHANNEL), (&enterprise.rig.tenant.owner, "/channels/a2a")] {
        for _ in 0..5 {
            client.put(path, enabled(enterprise.issuer.config(json!({})))).await.expect(200);
            let no_actors = json!({"config": enterprise.issuer.config(json!({"allowed_agents": []}))});
            let replies = tokio::join!(client.put(path, json!({"enabled": false})), client.put(path, no_actors));
            assert_eq!((replies.0.status, replies.1.status), (200, 200));
            let saved = client.get(path).await.expect(200);
            assert_eq!((&saved["enabled"], &saved["config"]["allowed_agents"]), (&json!(false), &json!([])), "{path}");
        }
    }
}

#[tokio::test]
async fn a_bad_configuration_names_its_field_and_leaves_the_old_one_in_force() {
    let enterprise = Enterprise::echo().await;
    enterprise.save_own(json!({})).await;
    for (client, path) in [(&enterprise.admin, CHANNEL), (&enterprise.rig.tenant.owner, "/channels/a2a")] {
        let before = client.get(path).await.expect(200);
        let more = [(json!({"agent": "no-such-agent"}), "config.agent"), (json!({"enabled": true}), "config.enabled")];
        for (changes, field) in bad_changes(&enterprise.issuer).into_iter().chain(more) {
            let problem = client.put(path, enabled(enterprise.issuer.config(changes))).await.expect(400);
            assert_mentions(&problem["detail"], field);
        }
        assert_eq!(client.get(path).await.expect(200), before);
    }
    assert_eq!(knock(&enterprise.actor("planner", "alice")).await, SERVED);
}

#[tokio::test]
async fn a_change_holds_on_every_replica_from_the_next_call() {
    let enterprise = Enterprise::echo().await;
    let replica = enterprise.rig.server.replica().await;
    let [planner, buyer] = ["planner", "buyer"].map(|actor| enterprise.actor(actor, "alice").via(&replica.url));
    assert_eq!([knock(&buyer).await, knock(&planner).await], [FORBIDDEN, SERVED]);
    enterprise.save(json!({"allowed_agents": [allowed("buyer")]})).await;
    assert_eq!([knock(&planner).await, knock(&buyer).await], [FORBIDDEN, SERVED]);
    enterprise.save(json!({})).await;
    assert_eq!([knock(&planner).await, knock(&buyer).await], [SERVED, FORBIDDEN]);
}

#[tokio::test]
async fn without_an_agent_that_allows_jwt_the_error_says_what_to_add() {
    let (rig, issuer) = (Rig::echo().await, Issuer::start().await);
    let admin = rig.server.platform_admin().await;
    let problem = admin.put(CHANNEL, enabled(issuer.config(json!({})))).await.expect(400);
    assert_mentions(&problem["detail"], "allow_jwt");
    assert_mentions(&problem["detail"], "`agent`");
    assert_eq!(admin.get(CHANNEL).await.expect(200)["enabled"], false);
}

#[tokio::test]
async fn the_only_agent_is_pinned_so_that_a_later_one_cannot_take_the_channel() {
    let enterprise = Enterprise::echo().await;
    let (rig, alice) = (&enterprise.rig, enterprise.user("alice"));
    let later = Tenant::new(&rig.server).await;
    let slug = later.echo_agent().await;
    later.configure(&slug, json!({"allow_jwt": true})).await;
    assert_eq!(enterprise.admin.get(CHANNEL).await.expect(200)["config"]["agent"], rig.slug);
    alice.send(message("Hi")).await;

    let problem = enterprise.admin.put(CHANNEL, enabled(enterprise.issuer.config(json!({})))).await.expect(400);
    assert_mentions(&problem["detail"], "Add `agent`");
    rig.configure(json!({"allow_jwt": false})).await;
    assert_eq!(knock(&alice).await.0, 404);
    enterprise.save(json!({"agent": slug})).await;
    alice.send(message("Hi")).await;
    assert_eq!((rig.tenant.charges().await.len(), later.charges().await.len()), (1, 1));
}

#[tokio::test]
async fn a_channel_whose_agent_is_gone_says_so_and_can_be_switched_off() {
    let enterprise = Enterprise::echo().await;
    let (rig, admin) = (&enterprise.rig, &enterprise.admin);
    let agents = async || admin.get(&format!("{CHANNEL}/agents")).await.expect(200);
    enterprise.save_own(json!({})).await;
    assert_eq!(agents().await["choices"], json!([agents().await["current"]]));

    rig.configure(json!({"allow_jwt": false})).await;
    assert_eq!(agents().await["current"]["state"], "no_tokens");
    let token = json!({"token": enterprise.issuer.direct("alice")});
    let report = rig.tenant.owner.post("/channels/a2a/check", token).await.expect(200);
    assert_eq!((&report["valid"], &report["failed_step"]), (&json!(false), &json!("channel")));

    rig.tenant.owner.delete(&format!("/agents/{}", rig.slug)).await.expect(204);
    assert_eq!((&agents().await["current"]["state"], &agents().await["choices"]), (&json!("deleted"), &json!([])));
    assert_eq!(admin.put(CHANNEL, json!({"enabled": false})).await.expect(200)["enabled"], false);
    admin.put(CHANNEL, json!({"enabled": true})).await.expect(400);
}
