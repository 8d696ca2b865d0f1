use nix::sys::signal::Signal;
use serde_json::json;

use crate::support::assertions::{assert_has, assert_state};
use crate::support::caller::message;
use crate::support::identity_provider::IdentityProvider;
use crate::support::mail::Mailpit;
use crate::support::model::Api;
use crate::support::oauth::{self, Protected};
use crate::support::receiver::Receiver;
use crate::support::rig::PROVIDER_KEY;
use crate::support::server::{SECRET_KEY, Server, portico};
use crate::support::shop::{CREDENTIAL, Shop, calling};

const NEW: (&str, &str) = ("PORTICO_SECRET_KEY", "ICEiIyQlJicoKSorLC0uLzAxMjM0NTY3ODk6Ozw9Pj8=");
const BOTH: [(&str, &str); 2] = [NEW, ("PORTICO_PREVIOUS_SECRET_KEY", SECRET_KEY)];

fn rotate(server: &Server, keys: &[(&str, &str)]) -> String {
    let output = portico(&server.settings_with(keys)).arg("rotate-secret-key").output().unwrap();
    String::from_utf8([output.stdout, output.stderr].concat()).unwrap()
}

/// Every column whose name says that it is sealed, with its values.
async fn sealed(server: &Server) -> Vec<(String, Vec<serde_json::Value>)> {
    let columns = "SELECT format('SELECT %I FROM %I WHERE %1$I IS NOT NULL', column_name, table_name) AS query
        FROM information_schema.columns WHERE column_name LIKE 'sealed%' AND data_type = 'bytea' ORDER BY 1";
    let mut found = Vec::new();
    for column in server.rows(columns).await {
        let query = column["query"].as_str().unwrap();
        found.push((query.to_owned(), server.rows(query).await));
    }
    found
}

#[tokio::test]
async fn every_secret_moves_to_the_new_key_and_the_old_one_then_opens_nothing() {
    let (mail, identity_provider) = (Mailpit::down(), IdentityProvider::start().await);
    let (mut shop, receiver) = (Shop::on(mail.server().await, Api::OpenAi).await, Receiver::start().await);
    shop.tenant.owner.put("/sso", identity_provider.settings(json!({}))).await.expect(200);
    // Its mail stays queued, since the mail server is down.
    shop.tenant.owner.post("/invitations", json!({"email": "ann@portico.test", "role": "member"})).await.expect(201);
    let remote =
        json!({"kind": "remote", "dialect": "task", "url": receiver.url, "identity": {"token": "remote-token"}});
    shop.tenant.agent(remote.clone()).await;
    let moved = shop.tenant.agent(remote).await;
    // A cancel that is still to be sent keeps the secrets of an agent that has moved.
    let pending = format!(
        "INSERT INTO abandoned_task SELECT id, id, id, 1, NULL, 0, now() + interval '1 hour' FROM agent WHERE slug = '{moved}'"
    );
    shop.server.execute(&pending).await;
    shop.tenant.owner.patch(&format!("/agents/{moved}"), json!({"runtime": {"kind": "echo"}})).await.expect(200);
    let keyed = format!("{}/s/k7Qw9z", shop.mcp.url);
    shop.tenant.owner.patch(&format!("/connectors/{}", shop.connector), json!({"url": keyed})).await.expect(200);
    let provider = json!({"name": "Gateway", "kind": "openai", "base_url": keyed, "headers": {"X-Key": "k7Qw9z"}});
    shop.tenant.owner.post("/providers", provider).await.expect(201);
    shop.tenant.owner.put("/approval-webhook", json!({"url": receiver.url, "token": "hook-token"})).await.expect(200);
    let protected = Protected::start().await;
    oauth::connect(&shop.tenant.owner, &format!("/connectors/{}", protected.connector(&shop.tenant).await)).await;
    let (before, jwks) = (sealed(&shop.server).await, shop.server.anonymous().get("/.well-known/jwks.json").await.body);
    let works = async |shop: &Shop, server: &Server| {
        shop.model.next(calling("lookup"));
        assert_state(&shop.caller.via(&server.url).send(message("Hi")).await, "COMPLETED");
        assert_has(&shop.model.last_call().headers["authorization"], PROVIDER_KEY);
        assert_has(&shop.mcp.headers_of_call()["authorization"], CREDENTIAL);
        assert_has(&shop.mcp.text_of_call(), "/s/k7Qw9z");
        assert_eq!(server.anonymous().get("/.well-known/jwks.json").await.body, jwks);
    };

    assert_has(&rotate(&shop.server, &[NEW]), "is not the key that this database was set up with");
    let changing = shop.server.replica_with(&BOTH).await;
    works(&shop, &changing).await;
    shop.rig.server.stop(Signal::SIGTERM).await;
    for one_key in [&[NEW][..], &[]] {
        assert_has(&rotate(&shop.server, one_key), "set the other one as PORTICO_PREVIOUS_SECRET_KEY");
    }

    let count: usize = before.iter().map(|(_, values)| values.len()).sum();
    assert_has(&rotate(&shop.server, &BOTH), &format!("{count} secrets were sealed again"));
    assert!(rotate(&shop.server, &BOTH).starts_with("0 secrets"));
    for ((column, old), (_, new)) in before.iter().zip(sealed(&shop.server).await) {
        assert!(!old.is_empty() && old.iter().all(|value| !new.contains(value)), "{column}");
    }
    works(&shop, &shop.server.replica_with(&[NEW]).await).await;
    assert_has(&rotate(&shop.server, &[]), "is not the key that this database was set up with");
}
