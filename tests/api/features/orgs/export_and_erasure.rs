use std::collections::BTreeSet;

use reqwest::Method;
use serde_json::{Value, json};

use crate::support::caller::{Caller, message};
use crate::support::client::Reply;
use crate::support::eventually;
use crate::support::identity_provider::{CLIENT_SECRET, IdentityProvider};
use crate::support::oauth::{self, CLIENT_NAME, OAuthClient, Protected, UPSTREAM_SECRET, UPSTREAM_TOKEN};
use crate::support::rig::{INSTRUCTIONS, PROVIDER_KEY};
use crate::support::shop::{CREDENTIAL, Shop};
use crate::support::tenant::{Tenant, text};
use crate::support::upload::{FORM, FORM_TYPE};

/// What the organization of [`lived_in`] has typed or been told.
const WORDS: [&str; 8] = [
    CLIENT_NAME,
    "Refund order 7",
    "Refunds take five days",
    "Policies",
    "Partner",
    "Sales analyst",
    INSTRUCTIONS,
    "alice@acme.test",
];

async fn lived_in() -> Shop {
    let shop = Shop::gated().await;
    let owner = &shop.tenant.owner;
    shop.caller.send(message("A nul \u{0} and\na new line")).await;
    let tokens = OAuthClient::bind(&shop.tenant, &shop.key_id).await.authorize(owner).await;
    Caller { client: shop.caller.client.bearing(&text(&tokens["access_token"])) }.send(message("Hello")).await;
    let protected = Protected::start().await;
    oauth::connect(owner, &format!("/connectors/{}", protected.connector(&shop.tenant).await)).await;
    oauth::connect(owner, &format!("/agents/{}", protected.agent(&shop.tenant).await)).await;
    shop.pause().await;
    let base = text(&owner.post("/knowledge-bases", json!({"name": "Policies"})).await.expect(201)["id"]);
    let upload = owner.request(Method::POST, &format!("/knowledge-bases/{base}/documents"));
    Reply::to(upload.header("content-type", FORM_TYPE).body(FORM)).await.expect(201);
    owner
        .post("/identities", json!({"issuer": "https://login.acme.test", "subject": "alice@acme.test"}))
        .await
        .expect(201);
    owner.post("/invitations", json!({"email": "bob@acme.test", "role": "member"})).await.expect(201);
    owner.put("/coordination", json!({"default_agent": shop.slug})).await.expect(200);
    owner.patch("/billing", json!({"low_balance_micros": 1})).await.expect(200);
    shop.tenant.token("admin").await;
    let provider = IdentityProvider::start().await;
    owner.put("/sso", provider.settings(json!({}))).await.expect(200);
    shop
}

#[tokio::test]
async fn an_export_holds_all_of_one_organization_and_no_secret() {
    let shop = lived_in().await;
    let other = Tenant::new(&shop.server).await;
    let other_slug = other.echo_agent().await;
    other.key(&other_slug).await.caller.send(message("A stranger's words")).await;

    let export = text(&shop.tenant.owner.get("/export").await.expect(200));
    let records: Vec<Value> = export.lines().map(|line| line.parse().unwrap()).collect();
    let kinds: BTreeSet<&str> = records.iter().map(|record| record["type"].as_str().unwrap()).collect();
    assert_eq!(kinds.len(), 25, "{kinds:?}");
    assert!(records.iter().any(|record| record["data"]["request"][0]["text"] == "A nul \u{0} and\na new line"));
    for word in WORDS {
        assert!(export.contains(word), "{word} is missing");
    }
    for private in [
        PROVIDER_KEY,
        CLIENT_SECRET,
        UPSTREAM_SECRET,
        UPSTREAM_TOKEN,
        &CREDENTIAL[..12],
        &shop.secret,
        "sealed",
        "hash",
        &other.id,
        &other_slug,
        "stranger",
    ] {
        assert!(!export.contains(private), "{private} is in the export");
    }
}

#[tokio::test]
async fn a_deleted_organization_leaves_only_its_books() {
    let shop = lived_in().await;
    let books = async || {
        let ledger = shop.server.rows(&format!("SELECT * FROM ledger_entry WHERE org_id = '{}'", shop.tenant.id)).await;
        // A paused run gains the reason that its task is cancelled for.
        let usage = format!(
            "SELECT to_jsonb(usage) - 'reason' AS run FROM usage WHERE org_id = '{}' ORDER BY task_id, turn",
            shop.tenant.id
        );
        (ledger, shop.server.rows(&usage).await)
    };
    let (before, dump) = (books().await, shop.server.dump().await);
    assert!(WORDS.iter().all(|word| dump.contains(word)));

    shop.tenant.owner.delete("").await.expect(204);
    eventually("it is erased", async || shop.server.rows("SELECT id FROM org WHERE erased_at IS NOT NULL").await.pop())
        .await;
    let dump = shop.server.dump().await;
    assert_eq!(WORDS.iter().find(|word| dump.contains(*word)), None);
    assert_eq!(books().await, before);

    let holding_rows = "SELECT table_name FROM information_schema.columns JOIN pg_tables ON tablename = table_name
        WHERE column_name = 'org_id' AND query_to_xml(format('SELECT FROM %I WHERE org_id IS NOT NULL', table_name), false, true, '')::text <> ''
        ORDER BY 1";
    let kept: Value = shop.server.rows(holding_rows).await.iter().map(|row| row["table_name"].clone()).collect();
    assert_eq!(kept, json!(["account", "agent", "caller", "ledger_entry", "shared_spend", "usage", "usage_day"]));
    assert_eq!(shop.server.rows("SELECT id FROM oauth_session").await, [] as [Value; 0]);
}

#[tokio::test]
async fn erasing_one_organization_leaves_another_as_it_was() {
    let shop = lived_in().await;
    let leaving = Tenant::new(&shop.server).await;
    leaving.key(&leaving.echo_agent().await).await.caller.send(message("Hi")).await;
    let export = async || -> BTreeSet<String> {
        let export = text(&shop.tenant.owner.get("/export").await.expect(200));
        export.lines().filter(|line| !line.contains("org.exported")).map(String::from).collect()
    };
    let before = export().await;
    leaving.owner.delete("").await.expect(204);
    eventually("it is erased", async || shop.server.rows("SELECT id FROM org WHERE erased_at IS NOT NULL").await.pop())
        .await;
    assert_eq!(export().await, before);
}
