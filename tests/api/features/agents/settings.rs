//! Agents, their slugs and their A2A settings.

use std::collections::HashSet;

use futures_util::future::join_all;
use serde_json::{Value, json};

use crate::support::assertions::{assert_mentions, invalid, refused};
use crate::support::caller::{answer, message};
use crate::support::process::run_curl;
use crate::support::rig::Rig;
use crate::support::server::Server;
use crate::support::tenant::{Tenant, text};

const CARD: &str = "/.well-known/agent-card.json";

async fn create(tenant: &Tenant, name: &str) -> String {
    text(&tenant.owner.post("/agents", json!({"name": name, "runtime": {"kind": "echo"}})).await.expect(201)["slug"])
}

#[track_caller]
fn assert_holds(settings: &Value, expected: &Value) {
    for (field, value) in expected.as_object().unwrap() {
        assert_eq!(&settings[field], value, "{field}");
    }
}

#[tokio::test]
async fn a_slug_is_the_name_plus_a_suffix_and_always_routes() {
    let server = Server::start().await;
    let tenant = Tenant::new(&server).await;
    let (long, cut) = ("x".repeat(200), "x".repeat(48));
    for (name, stem) in
        [("Sales Analyst", "sales-analyst"), ("Café / Zoë?", "cafe-zoe"), ("../..", "agent"), (&long, &cut)]
    {
        let slug = create(&tenant, name).await;
        let suffix = slug.strip_prefix(&format!("{stem}-")).unwrap_or_else(|| panic!("{slug}"));
        assert!(suffix.len() == 4 && suffix.bytes().all(|byte| matches!(byte, b'a'..=b'z' | b'0'..=b'9')), "{slug}");
        tenant.configure(&slug, json!({"enabled": true})).await;
        assert_eq!(tenant.endpoint(&slug).get(CARD).await.expect(200)["name"], name);
    }
}

#[tokio::test]
async fn one_name_gives_distinct_slugs_across_tenants_at_once() {
    let server = Server::start().await;
    let tenants = [Tenant::new(&server).await, Tenant::new(&server).await];
    let slugs = join_all(tenants.iter().cycle().take(8).map(|tenant| create(tenant, "Support"))).await;
    assert_eq!(slugs.iter().collect::<HashSet<_>>().len(), 8);
}

#[tokio::test]
async fn renaming_keeps_the_slug_and_changes_the_card() {
    let server = Server::start().await;
    let tenant = Tenant::new(&server).await;
    let slug = tenant.echo_agent().await;
    let (path, patch) = (format!("/agents/{slug}"), json!({"name": "Forecaster", "description": "Ligne 1\n第二行 🦀"}));
    assert_eq!(tenant.owner.patch(&path, patch.clone()).await.expect(200)["slug"], slug);
    assert_holds(&tenant.endpoint(&slug).get(CARD).await.expect(200), &patch);
    invalid(tenant.owner.patch(&path, json!({"slug": "chosen"})).await, "slug");
}

#[tokio::test]
async fn a_deleted_agent_is_gone_but_keeps_its_slug_and_usage() {
    let server = Server::start().await;
    let tenant = Tenant::new(&server).await;
    let slug = tenant.echo_agent().await;
    let caller = tenant.key(&slug).await.caller;
    caller.send(message("Hi")).await;

    tenant.owner.delete(&format!("/agents/{slug}")).await.expect(204);
    refused(tenant.owner.get(&format!("/agents/{slug}")).await, 404, "not_found");
    tenant.endpoint(&slug).get(CARD).await.expect(404);
    caller.rpc("SendMessage", json!({"message": message("Hi")})).await.expect(404);
    assert!(tenant.owner.items("/agents").await.is_empty());
    assert_holds(&tenant.owner.items("/usage?group_by=agent").await[0], &json!({"agent": slug, "runs": 1}));
}

#[tokio::test]
async fn a_bad_agent_is_refused_naming_the_field() {
    let server = Server::start().await;
    let tenant = Tenant::new(&server).await;
    let echo = json!({"kind": "echo"});
    for name in [json!(" "), json!("two\nlines"), json!("x".repeat(201)), json!(7)] {
        invalid(tenant.owner.post("/agents", json!({"name": name, "runtime": echo})).await, "name");
    }
    let with_nul = tenant.owner.post("/agents", json!({"name": "A", "description": "a\u{0}b", "runtime": echo})).await;
    assert!(text(&invalid(with_nul, "description")["detail"]).contains("U+0000"));
    for (runtime, named) in [
        (json!({"kind": "oracle"}), "oracle"),
        (json!({"kind": "echo", "model": "small"}), "model"),
        (json!({"kind": "llm", "model": "small"}), "provider"),
    ] {
        let reply = tenant.owner.post("/agents", json!({"name": "A", "runtime": runtime})).await;
        assert!(text(&refused(reply, 400, "invalid_params")["detail"]).contains(named), "{runtime}");
    }
    assert!(tenant.owner.items("/agents").await.is_empty());
}

#[tokio::test]
async fn a_new_agent_is_not_exposed_and_has_the_stated_limits() {
    let server = Server::start().await;
    let tenant = Tenant::new(&server).await;
    let slug = create(&tenant, "Support").await;
    let endpoint = tenant.endpoint(&slug);
    let defaults = json!({
        "enabled": false, "allow_jwt": false, "model": null, "allowed_models": [], "rate_limit": 60, "max_tasks": 4,
        "task_ttl": "30m", "run_timeout": "30m", "pause_timeout": "7d", "max_steps": 25,
        "endpoint_url": endpoint.base, "card_url": format!("{}{CARD}", endpoint.base),
    });
    assert_holds(&tenant.owner.get(&format!("/agents/{slug}/a2a")).await.expect(200), &defaults);
    endpoint.get(CARD).await.expect(404);
}

#[tokio::test]
async fn a_settings_patch_changes_only_what_it_names_or_else_nothing() {
    let server = Server::start().await;
    let tenant = Tenant::new(&server).await;
    let slug = tenant.echo_agent().await;
    tenant.configure(&slug, json!({"max_tasks": 9, "task_ttl": "1h 30m"})).await;
    let settings = tenant.configure(&slug, json!({"rate_limit": null})).await;
    assert_holds(&settings, &json!({"enabled": true, "max_tasks": 9, "task_ttl": "90m", "rate_limit": 60}));

    let path = format!("/agents/{slug}/a2a");
    let thirteen: Vec<String> = (0..13).map(|number| format!("model-{number}")).collect();
    let bad = json!({"rate_limit": -1, "task_ttl": "soon", "run_timeout": 30, "model": "", "allowed_models": thirteen});
    for (field, value) in bad.as_object().unwrap() {
        invalid(tenant.owner.patch(&path, json!({"enabled": false, field: value})).await, field);
    }
    assert_eq!(tenant.owner.get(&path).await.expect(200), settings);
}

#[tokio::test]
async fn an_agent_answers_with_its_limits_at_either_extreme() {
    let server = Server::start().await;
    let tenant = Tenant::new(&server).await;
    let slug = tenant.echo_agent().await;
    let caller = tenant.key(&slug).await.caller;
    for (count, span) in [(u32::MAX, "3650d"), (0, "0s")] {
        tenant.configure(&slug, json!({"rate_limit": count, "max_tasks": count, "max_steps": count})).await;
        tenant.configure(&slug, json!({"task_ttl": span, "run_timeout": span, "pause_timeout": span})).await;
        assert_eq!(answer(&caller.get(&caller.send(message("Hi")).await).await), "Hi");
    }
}

#[tokio::test]
async fn public_urls_come_from_the_base_url_and_never_from_the_request() {
    let server = Server::start_with(&[("PORTICO_BASE_URL", "https://portico.test/agents/")]).await;
    let tenant = Tenant::new(&server).await;
    let slug = tenant.echo_agent().await;
    let expected = format!("https://portico.test/agents/api/v1/a2a/agents/{slug}");
    let settings = tenant.owner.with_header("host", "other.test").get(&format!("/agents/{slug}/a2a")).await.expect(200);
    assert_holds(&settings, &json!({"endpoint_url": expected, "card_url": format!("{expected}{CARD}")}));
    let card = tenant.endpoint(&slug).with_header("x-forwarded-host", "other.test").get(CARD).await.expect(200);
    assert_eq!(card["supportedInterfaces"][0]["url"], expected);
}

#[tokio::test]
async fn the_settings_curl_makes_a_new_task_each_time() {
    let server = Server::start().await;
    let tenant = Tenant::new(&server).await;
    let slug = tenant.echo_agent().await;
    let (key, curl) = (tenant.key(&slug).await, text(&tenant.configure(&slug, json!({})).await["curl"]));
    let command = format!("PORTICO_KEY={}; {curl}", key.secret);
    let (first, second) = (run_curl(&command).await, run_curl(&command).await);
    assert_eq!([answer(&first), answer(&second)], ["What can you do?"; 2]);
    assert_ne!(first["id"], second["id"]);
    assert_eq!(tenant.charges().await.len(), 2);
}

#[tokio::test]
async fn a_value_that_cannot_be_read_is_refused_in_plain_words() {
    let rig = Rig::echo().await;
    for (field, value, words) in [
        ("task_ttl", json!("30M"), "minutes or months"),
        ("task_ttl", json!("1h 30 M"), "minutes or months"),
        ("max_tasks", json!(99_999_999_999_u64), "expected a whole number from 0 to 4294967295"),
        ("allowed_models", json!("large"), "expected a list"),
    ] {
        let reply = rig.tenant.owner.patch(&format!("/agents/{}/a2a", rig.slug), json!({field: value})).await;
        assert_mentions(&invalid(reply, field)["detail"], words);
    }
}

#[tokio::test]
async fn the_platform_admin_sees_every_model_name_that_can_be_priced() {
    let rig = Rig::llm().await;
    let provider = rig.tenant.owner.items("/providers").await.remove(0)["id"].clone();
    rig.change_runtime(json!({"model": "own", "fallbacks": [{"provider": provider, "model": "spare"}]})).await;
    rig.configure(json!({"model": "outside", "allowed_models": ["named", "own"]})).await;
    let names = rig.server.platform_admin().await.items("/api/platform/models").await;
    assert_eq!(names, ["named", "outside", "own", "spare"]);
}
