//! Mail, through a real SMTP server.

use chrono::{TimeDelta, Utc};
use futures_util::future::join_all;
use serde_json::{Value, json};

use crate::support::assertions::{assert_has, assert_hidden, assert_mentions, invalid};
use crate::support::caller::message;
use crate::support::mail::{Mailpit, with_mail};
use crate::support::model::Api;
use crate::support::server::{PASSWORD, Server};
use crate::support::shop::{Shop, gate};
use crate::support::tenant::{Tenant, text};
use crate::support::users::{accept, email_of, me, try_login};
use crate::support::{eventually, unique};

const RESET: &str = "/api/v1/auth/password-reset";
const NAME: &str = "<a href=x>Ünï</a> =?utf-8?q?x?= Bcc: spy@portico.test";

fn token_in(mail: &Value) -> String {
    text(&mail["Text"]).split_once("token=").unwrap().1.split_whitespace().next().unwrap().to_owned()
}

/// Waits until all that was queued has gone, and gives how much that was.
async fn drained(server: &Server) -> usize {
    const LEFT: &str =
        "SELECT FROM mail WHERE sealed_body IS NOT NULL UNION SELECT FROM password_reset WHERE NOT handled";
    eventually("the mail has gone", async || server.rows(LEFT).await.is_empty().then_some(())).await;
    server.rows("SELECT id FROM mail").await.len()
}

/// Makes an approval wait, the balance low and a key near its end.
async fn cause_notices(shop: &Shop) {
    let owner = &shop.tenant.owner;
    shop.guard(json!([gate("refund", "owner")])).await;
    owner.patch("/billing", json!({"low_balance_micros": shop.funds().await.0})).await.expect(200);
    shop.pause_with(&shop.caller, message(&unique())).await;
    for (name, days) in [(NAME, 3), ("Lasting", 30)] {
        owner.post("/keys", json!({"name": name, "expires_at": Utc::now() + TimeDelta::days(days)})).await.expect(201);
    }
}

#[tokio::test]
async fn each_notice_goes_once_to_those_who_can_act_though_two_replicas_run() {
    let (server, mail) = with_mail().await;
    let (_replica, shop) = (server.replica().await, Shop::on(server, Api::OpenAi).await);
    let (server, tenant) = (&shop.server, &shop.tenant);
    invalid(tenant.owner.patch("", json!({"name": "Acme\r\nBcc: spy@portico.test"})).await, "name");
    tenant.owner.patch("", json!({"name": NAME})).await.expect(200);
    let mut emails = vec![email_of(server, &tenant.owner).await];
    for role in ["finance", "member"] {
        let email = format!("{role}@portico.test");
        let made = tenant.owner.post("/invitations", json!({"email": email, "role": role})).await.expect(201);
        let invitation = mail.nth(1, &email, "invited").await;
        assert_eq!(json!([made["mailed"], invitation["HTML"], invitation["Bcc"]]), json!([true, "", []]));
        assert_mentions(&invitation["Text"], NAME);
        assert_mentions(&invitation["Subject"], &NAME.replace("=?", "= ?"));
        accept(server, &server.sign_up(&email).await, &json!({"token": token_in(&invitation)})).await.expect(200);
        emails.push(email);
    }
    cause_notices(&shop).await;

    let approval = mail.nth(1, &emails[0], "approval").await;
    assert_mentions(&approval["Text"], &format!("/#/orgs/{}/", tenant.id));
    assert_hidden("refund", &approval.to_string());
    for email in &emails[..2] {
        assert_mentions(&mail.nth(1, email, "balance").await["Text"], "$");
    }
    let expiring = text(&mail.nth(1, &emails[0], "expires").await["Text"]);
    assert!(expiring.contains(NAME) && !expiring.contains("Lasting"), "{expiring}");

    // A later notice of each kind shows that the earlier ones have been looked at again.
    shop.credit(1_000_000).await;
    cause_notices(&shop).await;
    for subject in ["approval", "balance", "expires"] {
        mail.nth(2, &emails[0], subject).await;
    }
    assert_eq!((drained(server).await, mail.all().await.len()), (10, 10));

    // Moving the threshold causes five in an hour, and no more.
    for count in 3..=6 {
        for micros in [1, 1_000_000_000] {
            tenant.owner.patch("/billing", json!({"low_balance_micros": micros})).await.expect(200);
        }
        mail.nth(count.min(5), &emails[0], "balance").await;
    }
    shop.pause_with(&shop.caller, message(&unique())).await;
    mail.nth(3, &emails[0], "approval").await;
    assert_eq!(drained(server).await, 17);
}

#[tokio::test]
async fn a_budget_is_mailed_once_at_80_and_once_at_100_percent_though_two_replicas_run() {
    let (server, mail) = with_mail().await;
    let (_replica, tenant) = (server.replica().await, Tenant::new(&server).await);
    let (email, slug) = (email_of(&server, &tenant.owner).await, tenant.echo_agent().await);
    let key = tenant.key(&slug).await;
    let grant = format!("/agents/{slug}/grants/{}", key.id);
    tenant.owner.put(&grant, json!({"monthly_budget_micros": 5000})).await.expect(200);
    for (calls, subject, spent) in [(4, "80%", "$0.004 of its $0.005"), (1, "100%", "$0.005 of its $0.005")] {
        for _ in 0..calls {
            key.caller.send(message(&unique())).await;
        }
        assert_mentions(&mail.nth(1, &email, subject).await["Text"], spent);
    }
    assert_eq!(drained(&server).await, 2);
}

#[tokio::test]
async fn a_reset_link_works_once_expires_and_tells_nobody_who_has_an_account() {
    let (server, mail) = with_mail().await;
    let (_replica, email, anyone) = (server.replica().await, "ann@portico.test", server.anonymous());
    let user = server.sign_up(email).await;
    let ask = async |email: &str| {
        let reply = anyone.post(RESET, json!({"email": email})).await;
        (reply.status, reply.headers.len(), reply.body)
    };
    let confirm = async |token: &str, password: &str| {
        anyone.post(&format!("{RESET}/confirm"), json!({"token": token, "new_password": password})).await
    };
    let unknown = ask("nobody@portico.test").await;
    assert_eq!((unknown.0, ask(" Ann@Portico.test").await), (202, unknown));
    let expired = token_in(&mail.nth(1, email, "Reset").await);
    server.execute("UPDATE password_reset SET created_at = now() - interval '61 minutes'").await;
    invalid(confirm(&expired, "a brand new password").await, "token");

    let mut tokens = Vec::new();
    for count in [2, 3] {
        ask(email).await;
        tokens.push(token_in(&mail.nth(count, email, "Reset").await));
    }
    assert_hidden(&tokens[0], &(server.dump().await + &server.log()));
    invalid(confirm(&tokens[0], "short").await, "new_password");
    me(&server, &user).await.expect(200);
    let replies = join_all([0, 0, 1].map(|index| confirm(&tokens[index], "a brand new password"))).await;
    let mut statuses: Vec<u16> = replies.iter().map(|reply| reply.status).collect();
    statuses.sort_unstable();
    assert_eq!(statuses, [204, 400, 400], "{replies:?}");
    me(&server, &user).await.expect(401);
    try_login(&server, email, PASSWORD).await.expect(401);
    try_login(&server, email, "a brand new password").await.expect(200);
    assert_eq!((drained(&server).await, mail.all().await.len()), (3, 3));
}

#[tokio::test]
async fn mail_waits_sealed_while_the_server_is_down_and_then_goes_once() {
    let mut mail = Mailpit::down();
    let server = mail.server().await;
    let invitation = json!({"email": "ann@portico.test", "role": "member"});
    let made = Tenant::new(&server).await.owner.post("/invitations", invitation).await.expect(201);
    eventually("an attempt fails", async || server.rows("SELECT id FROM mail WHERE failures > 0").await.pop()).await;
    assert_hidden(&text(&made["token"]), &(server.dump().await + &server.log()));
    mail.start().await;
    assert_eq!(made["token"], token_in(&mail.nth(1, "ann@portico.test", "invited").await));
    assert_eq!((drained(&server).await, mail.all().await.len()), (1, 1));
}

#[tokio::test]
async fn without_smtp_nothing_is_queued() {
    let shop = Shop::open().await;
    let invitation = json!({"email": "ann@portico.test", "role": "member"});
    let made = shop.tenant.owner.post("/invitations", invitation).await.expect(201);
    assert!(made["mailed"] == false && made["token"].is_string());
    cause_notices(&shop).await;
    let refusal = shop.server.anonymous().post(RESET, json!({"email": "ann@portico.test"})).await.expect(409);
    assert_has(&text(&refusal["detail"]), "no mail");
    assert!(shop.server.rows("SELECT id FROM mail UNION SELECT id FROM password_reset").await.is_empty());
}
