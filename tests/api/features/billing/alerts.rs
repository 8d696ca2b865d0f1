use serde_json::json;

use crate::support::caller::message;
use crate::support::eventually;
use crate::support::receiver::Receiver;
use crate::support::rig::Rig;

#[tokio::test]
async fn each_fall_below_the_threshold_is_announced_once() {
    let (rig, receiver) = (Rig::funded_with(5000).await, Receiver::start().await);
    let _replica = rig.server.replica().await;
    let settings = json!({"low_balance_micros": 4000, "webhook_url": receiver.url});
    rig.tenant.owner.patch("/billing", settings).await.expect(200);
    let spend = async || drop(rig.caller.send(message("Hi")).await);
    let is_low = async || rig.tenant.owner.get("/balance").await.expect(200)["low"] == true;

    spend().await;
    assert!(!is_low().await);
    spend().await;
    assert!(is_low().await);
    let first = receiver.request(0).await.json();
    assert_eq!((&first["type"], &first["data"]["balance_micros"]), (&json!("balance.low"), &json!(3000)));

    spend().await;
    rig.credit(2500).await;
    spend().await;
    assert_eq!(receiver.request(1).await.json()["data"]["balance_micros"], 3500);
    assert_eq!(rig.server.rows("SELECT id FROM webhook_delivery").await.len(), 2);
}

#[tokio::test]
async fn nobody_sees_the_webhooks_path_and_only_those_who_can_change_it_see_its_secret() {
    let (rig, receiver) = (Rig::echo().await, Receiver::start().await);
    let url = format!("{}/private-path", receiver.url);
    let own = rig.tenant.owner.patch("/billing", json!({"webhook_url": url})).await.expect(200);
    assert!(own["webhook_url"] == receiver.url.replace("/hook", "") && own["webhook_secret"].is_string(), "{own}");
    let seen = rig.tenant.member(&rig.server, "finance").await.get("/billing").await.expect(200);
    assert!(!seen.to_string().contains("private-path") && seen["webhook_secret"].is_null(), "{seen}");

    let cleared = rig.tenant.owner.patch("/billing", json!({"webhook_url": null})).await.expect(200);
    assert_eq!(cleared, json!({"low_balance_micros": null, "webhook_url": null, "webhook_secret": null}));
}

#[tokio::test]
async fn saving_the_same_settings_again_announces_nothing() {
    let (rig, receiver) = (Rig::funded_with(1000).await, Receiver::start().await);
    let owner = &rig.tenant.owner;
    let settings = json!({"low_balance_micros": 4000, "webhook_url": receiver.url});
    owner.patch("/billing", settings.clone()).await.expect(200);
    receiver.request(0).await;
    assert_eq!(owner.items("/webhook-deliveries").await[0]["event"], "balance.low");

    owner.patch("/billing", settings).await.expect(200);
    // A credit looks at the threshold at once.
    rig.credit(1).await;
    assert_eq!(owner.items("/webhook-deliveries").await.len(), 1);
    owner.patch("/billing", json!({"webhook_url": format!("{}2", receiver.url)})).await.expect(200);
    rig.credit(1).await;
    assert_eq!(owner.items("/webhook-deliveries").await.len(), 2);
}

#[tokio::test]
async fn the_balance_says_that_calls_are_refused_until_funds_are_added() {
    let rig = Rig::funded_with(2000).await;
    rig.price_tokens(1000, 1000).await;
    let balance = async || rig.tenant.owner.get("/balance").await.expect(200);
    for _ in 0..2 {
        assert!(balance().await["refused_at"].is_null());
        rig.caller.try_send(message("Hi")).await.expect(400);
        let refusing = eventually("it shows", async || Some(balance().await).filter(|it| it["refused_at"].is_string()));
        assert_eq!(refusing.await["empty"], false);
        rig.credit(1).await;
    }
    assert!(balance().await["refused_at"].is_null());
}
