//! The address policy for webhooks and key sets. Every address here is a listener of the test's own.

use nix::sys::signal::Signal;
use serde_json::json;

use crate::support::assertions::assert_mentions;
use crate::support::caller::message;
use crate::support::channel::{Enterprise, SERVED, enabled, knock};
use crate::support::eventually;
use crate::support::issuer::Issuer;
use crate::support::outbox::{add_push, attempted, settled, start_with_push};
use crate::support::receiver::Receiver;
use crate::support::rig::Rig;
use crate::support::server::{Server, create_database};

const SETTING: &str = "PORTICO_EGRESS_ALLOW";

async fn rig_allowing(list: &str) -> Rig {
    Rig::on(Server::start_with(&[(SETTING, list)]).await, None).await
}

/// A rig that may reach loopback, and its database, for a stricter server to take over.
async fn lenient_rig() -> (Rig, String) {
    let database = create_database().await;
    (Rig::on(Server::start_with(&[("PORTICO_DATABASE_URL", &database)]).await, None).await, database)
}

async fn strict_server(database: &str) -> Server {
    Server::start_with(&[("PORTICO_DATABASE_URL", database), (SETTING, "")]).await
}

#[tokio::test]
async fn a_webhook_at_an_unlisted_address_is_refused_however_it_is_spelled() {
    let (listed, unlisted) = (Receiver::start().await, Receiver::start().await);
    let list = format!("webhook=127.0.0.1/32:{},jwks=127.0.0.1/32", listed.port);
    let enterprise = Enterprise::on(rig_allowing(&list).await).await;
    for caller in enterprise.doors() {
        let task = caller.send(message("Hi")).await;
        for host in ["127.0.0.1", "localhost", "2130706433", "0x7f.1", "[::ffff:127.0.0.1]"] {
            let config = json!({"taskId": task["id"], "url": unlisted.url.replace("127.0.0.1", host)});
            let send = json!({"message": message("Hi"), "configuration": {"taskPushNotificationConfig": config}});
            for (method, params) in [("CreateTaskPushNotificationConfig", config), ("SendMessage", send)] {
                let error = caller.error(method, params).await;
                assert_eq!(error["code"], -32602, "{host}");
                assert_mentions(&error["message"], SETTING);
            }
        }
        add_push(&caller, &task, json!({"url": listed.url})).await;
    }
    assert_eq!((settled(&enterprise.rig).await.len(), listed.count(), unlisted.count()), (2, 2, 0));
}

#[tokio::test]
async fn a_webhooks_address_is_checked_again_at_every_connection() {
    let ((mut rig, database), receiver) = (lenient_rig().await, Receiver::answering(410).await);
    let task = rig.caller.send(message("Hi")).await;
    for host in ["127.0.0.1", "localhost"] {
        add_push(&rig.caller, &task, json!({"url": receiver.url.replace("127.0.0.1", host)})).await;
    }
    settled(&rig).await;
    rig.server.stop(Signal::SIGTERM).await;

    let strict = strict_server(&database).await;
    strict.execute("UPDATE webhook_delivery SET status = 'pending'").await;
    let second_attempts = async || {
        Some(strict.rows("SELECT error FROM webhook_attempt WHERE epoch = 2").await).filter(|rows| rows.len() == 2)
    };
    for attempt in eventually("both are tried again", second_attempts).await {
        assert_mentions(&attempt["error"], SETTING);
    }
    assert_eq!(receiver.count(), 2);
}

#[tokio::test]
async fn redirects_are_not_followed() {
    let (enterprise, moved, target) = (Enterprise::echo().await, Receiver::start().await, Receiver::start().await);
    moved.redirect_to(&target);
    start_with_push(&enterprise.rig.caller, json!({"url": moved.url})).await;
    let delivery = attempted(&enterprise.rig).await;
    assert_eq!((&delivery["status"], &delivery["attempts"][0]["http_status"]), (&json!("pending"), &json!(307)));
    enterprise.issuer.site.redirect_to(&target);
    assert_eq!(enterprise.check(&enterprise.issuer.direct("alice")).await["failed_step"], "jwks");
    assert_eq!(target.count(), 0);
}

#[tokio::test]
async fn a_tenants_key_set_must_be_listed_but_the_platforms_need_not_be() {
    let enterprise = Enterprise::on(rig_allowing("webhook=127.0.0.1/32").await).await;
    assert_eq!(knock(&enterprise.user("alice")).await, SERVED);
    let own = enabled(enterprise.issuer.config(json!({})));
    let problem = enterprise.rig.tenant.owner.put("/channels/a2a", own).await.expect(400);
    assert_mentions(&problem["detail"], "trusted_issuers[0].jwks_url");
    assert_mentions(&problem["detail"], SETTING);
}

#[tokio::test]
async fn a_tenants_key_set_is_checked_again_when_it_is_fetched() {
    let ((rig, database), issuer) = (lenient_rig().await, Issuer::start().await);
    rig.tenant.owner.put("/channels/a2a", enabled(issuer.config(json!({})))).await.expect(200);
    let strict = strict_server(&database).await;
    let owner = rig.tenant.owner.at(&rig.tenant.owner.base.replace(&rig.server.url, &strict.url));
    let report = owner.post("/channels/a2a/check", json!({"token": issuer.direct("alice")})).await.expect(200);
    assert_mentions(&report["reason"], SETTING);
    assert_eq!(issuer.site.count(), 0);
}
