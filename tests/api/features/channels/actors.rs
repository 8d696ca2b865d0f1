//! Users and the services that act for them: who may call, whose tasks they are, and whose limits count.

use serde_json::{Value, json};

use crate::support::assertions::assert_mentions;
use crate::support::caller::{answer, message, message_in};
use crate::support::channel::{CHANNEL, Enterprise, FORBIDDEN, LIMITED, SERVED, codes, knock, with};
use crate::support::issuer::{ISS, Issuer, allowed};
use crate::support::receiver::Receiver;
use crate::support::rig::RUN_FEE;

#[tokio::test]
async fn an_actor_that_is_unlisted_or_unreadable_is_forbidden() {
    let enterprise = Enterprise::echo().await;
    for act in [json!({"sub": "other"}), json!({"sub": "Planner"}), json!({"sub": ""}), json!({}), json!("planner")] {
        let token = enterprise.issuer.token(json!({"act": act}));
        assert_eq!(knock(&enterprise.bearing(&token)).await, FORBIDDEN, "{act}");
        assert_eq!(enterprise.check(&token).await["failed_step"], "actor");
    }
    let chain = |outer, inner| enterprise.issuer.token(json!({"act": {"sub": outer, "act": {"sub": inner}}}));
    assert_eq!(knock(&enterprise.bearing(&chain("planner", "other"))).await, SERVED);
    assert_eq!(knock(&enterprise.bearing(&chain("other", "planner"))).await, FORBIDDEN);
}

#[tokio::test]
async fn require_actor_claim_lets_in_only_delegated_tokens() {
    let enterprise = Enterprise::echo().await;
    enterprise.save(json!({"require_actor_claim": true})).await;
    assert_eq!(knock(&enterprise.user("alice")).await, FORBIDDEN);
    assert_mentions(&enterprise.check(&enterprise.issuer.direct("alice")).await["reason"], "require_actor_claim");
    assert_eq!(knock(&enterprise.actor("planner", "alice")).await, SERVED);
}

#[tokio::test]
async fn a_partner_with_agents_or_a_budget_cannot_leave_its_claim_out() {
    let enterprise = Enterprise::echo().await;
    let issuer = &enterprise.issuer;
    let issuers = [issuer.entry(json!({})), issuer.entry(json!({"name": "Staff", "audience": "staff"}))];
    for limit in [json!({"agents": [enterprise.rig.slug]}), json!({"monthly_budget_micros": 1_000_000})] {
        enterprise.save(json!({"trusted_issuers": issuers, "allowed_agents": [with(allowed("planner"), limit)]})).await;
        assert_eq!(knock(&enterprise.user("alice")).await, FORBIDDEN);
        assert_mentions(&enterprise.check(&issuer.direct("alice")).await["reason"], "budget");
        assert_eq!(knock(&enterprise.actor("planner", "alice")).await, SERVED);
        assert_eq!(knock(&enterprise.bearing(&issuer.token(json!({"aud": "staff"})))).await, SERVED);
    }
    enterprise
        .save(json!({"allowed_agents": [with(allowed("planner"), json!({"rate_limit": 9, "max_tasks": 9}))]}))
        .await;
    assert_eq!(knock(&enterprise.user("alice")).await, SERVED);
}

#[tokio::test]
async fn each_channel_shows_what_its_own_partners_have_spent_this_month() {
    let enterprise = Enterprise::echo().await;
    let partners = [with(allowed("planner"), json!({"monthly_budget_micros": 1_000_000})), allowed("idle")];
    enterprise.save(json!({"allowed_agents": partners})).await;
    enterprise.save_own(json!({"allowed_agents": partners})).await;
    for user in ["alice", "bob"] {
        enterprise.actor("planner", user).send(message("Hi")).await;
    }
    enterprise.at_endpoint(&enterprise.issuer.delegated("planner", "alice")).send(message("Hi")).await;

    let spent = |runs: i64| {
        json!({"allowed_agents": [
            {"name": partners[0]["name"], "monthly_budget_micros": 1_000_000, "spent_micros": runs * RUN_FEE},
            {"name": partners[1]["name"], "monthly_budget_micros": null, "spent_micros": 0},
        ]})
    };
    let (server, owner) = (&enterprise.rig.server, &enterprise.rig.tenant.owner);
    assert_eq!(enterprise.admin.get(&format!("{CHANNEL}/spend")).await.expect(200), spent(2));
    assert_eq!(owner.get("/channels/a2a/spend").await.expect(200), spent(1));
    server.execute("UPDATE shared_spend SET month = month - 40").await;
    assert_eq!(owner.get("/channels/a2a/spend").await.expect(200), spent(0));
    server.execute("UPDATE shared_spend SET month = month + 40").await;
}

#[tokio::test]
async fn the_check_warns_of_an_allowed_agent_in_azp_until_actor_claim_reads_it() {
    let enterprise = Enterprise::echo().await;
    let [exchanged, portal] = ["planner", "portal"].map(|azp| enterprise.issuer.token(json!({"azp": azp})));
    let report = enterprise.check(&exchanged).await;
    assert_eq!((&report["valid"], &report["actor"]), (&json!(true), &Value::Null));
    assert_mentions(&report["warnings"][0], "actor_claim");
    assert_eq!(enterprise.check(&portal).await["warnings"], json!([]));

    enterprise.save_issuer(json!({"actor_claim": "azp"})).await;
    let report = enterprise.check(&exchanged).await;
    assert_eq!((&report["actor"], &report["warnings"]), (&json!("planner"), &json!([])));
    assert_eq!(knock(&enterprise.bearing(&exchanged)).await, SERVED);
    assert_eq!(knock(&enterprise.bearing(&portal)).await, FORBIDDEN);
}

#[tokio::test]
async fn user_claim_picks_the_user_and_never_falls_back_to_sub() {
    let enterprise = Enterprise::echo().await;
    let token = enterprise.issuer.token(json!({
        "email": "a@acme.test", "https://acme.test/user": "namespaced", "profile": {"login": "nested"}, "staff": 42,
    }));
    let cases = [
        ("email", "a@acme.test"),
        ("https://acme.test/user", "namespaced"),
        ("profile.login", "nested"),
        ("staff", "42"),
    ];
    for (claim, user) in cases {
        enterprise.save_issuer(json!({"user_claim": claim})).await;
        assert_eq!(enterprise.check(&token).await["user"], user);
        assert_eq!(knock(&enterprise.user("alice")).await.0, 401);
    }
}

#[tokio::test]
async fn a_task_and_its_context_belong_to_one_issuer_actor_and_user() {
    let (enterprise, second, receiver) = (Enterprise::llm().await, Issuer::start().await, Receiver::start().await);
    let second_iss = "https://second.acme.test";
    let issuers = [enterprise.issuer.entry(json!({})), second.entry(json!({"name": "Second", "issuer": second_iss}))];
    let agents =
        [allowed("planner"), allowed("buyer"), with(allowed("planner"), json!({"name": "Twin", "issuer": "Second"}))];
    enterprise.save(json!({"trusted_issuers": issuers, "allowed_agents": agents})).await;
    let of_second = |actor| enterprise.bearing(&second.token(json!({"iss": second_iss, "act": {"sub": actor}})));
    assert_eq!(knock(&of_second("buyer")).await, FORBIDDEN, "an actor is allowed for one issuer");

    let private = message_in("shared", "Private");
    let task = enterprise.actor("planner", "alice").send(private.clone()).await;
    let others = [
        enterprise.actor("planner", "bob"),
        enterprise.actor("buyer", "alice"),
        enterprise.user("alice"),
        enterprise.user("planner:alice"),
        of_second("planner"),
        enterprise.rig.caller.clone(),
    ];
    for other in others {
        for method in ["GetTask", "CancelTask", "SubscribeToTask", "tasks/pushNotificationConfig/list"] {
            assert_eq!(codes(other.rpc(method, json!({"id": task["id"]})).await), (200, -32001), "{method}");
        }
        let push = json!({"taskId": task["id"], "url": receiver.url});
        assert_eq!(codes(other.rpc("CreateTaskPushNotificationConfig", push).await), (200, -32001));
        assert_eq!(other.result("ListTasks", json!({})).await["tasks"], json!([]));
        assert_ne!(other.send(private.clone()).await["id"], task["id"]);
        assert_eq!(enterprise.rig.model.last_call().dialogue(), ["user: Private"]);
    }
    assert_eq!(answer(&enterprise.actor("planner", "alice").get(&task).await), "Hello there.", "a new token");
}

#[tokio::test]
async fn an_allowed_agents_rate_limit_counts_across_its_users() {
    let enterprise = Enterprise::echo().await;
    let limited = with(allowed("planner"), json!({"rate_limit": 2}));
    enterprise.save(json!({"allowed_agents": [limited, allowed("buyer")]})).await;
    for user in ["alice", "bob"] {
        assert_eq!(knock(&enterprise.actor("planner", user)).await, SERVED);
    }
    let refused = enterprise.actor("planner", "carol").try_send(message("Hi")).await;
    assert!(refused.header("retry-after").parse::<u32>().is_ok());
    assert_eq!(codes(refused), LIMITED);
    assert_eq!(knock(&enterprise.actor("buyer", "carol")).await, SERVED);
    assert_eq!(knock(&enterprise.user("alice")).await, SERVED);
}

#[tokio::test]
async fn an_allowed_agents_max_tasks_counts_across_its_users_and_replicas() {
    let enterprise = Enterprise::busy().await;
    let replica = enterprise.rig.server.replica().await;
    enterprise.save(json!({"allowed_agents": [with(allowed("planner"), json!({"max_tasks": 2}))]})).await;
    let [alice, bob, carol] = ["alice", "bob", "carol"].map(|user| enterprise.actor("planner", user));
    let task = alice.start(message("Hi")).await;
    assert_eq!(knock(&bob.via(&replica.url)).await, SERVED);
    assert_eq!(knock(&carol).await, LIMITED);
    alice.cancel(&task).await;
    assert_eq!(knock(&carol).await, SERVED);
}

#[tokio::test]
async fn direct_users_each_get_the_agents_limits_and_an_actor_without_limits_has_none() {
    let enterprise = Enterprise::busy().await;
    for limits in [json!({"max_tasks": 1, "rate_limit": 0}), json!({"max_tasks": 0, "rate_limit": 1})] {
        enterprise.rig.configure(limits.clone()).await;
        for user in ["alice", "bob"] {
            let caller = enterprise.user(&format!("{user} under {limits}"));
            assert_eq!([knock(&caller).await, knock(&caller).await], [SERVED, LIMITED], "{limits}");
        }
        let planner = enterprise.actor("planner", "alice");
        assert_eq!([knock(&planner).await, knock(&planner).await], [SERVED, SERVED], "{limits}");
    }
}

#[tokio::test]
async fn usage_and_conversations_record_the_user_and_the_actor() {
    let enterprise = Enterprise::echo().await;
    enterprise.actor("planner", "alice").send(message("Hi")).await;
    enterprise.user("bob").send(message("Hi")).await;
    for path in ["/usage?group_by=caller", "/conversations"] {
        let rows = enterprise.rig.tenant.owner.items(path).await;
        let mut parties: Vec<Value> =
            rows.iter().map(|row| json!([row["user"], row["actor"], row["issuer"]])).collect();
        parties.sort_by_key(Value::to_string);
        assert_eq!(parties, [json!(["alice", "planner", ISS]), json!(["bob", null, ISS])], "{path}");
    }
    assert_eq!(enterprise.rig.tenant.charges().await.len(), 2);
}
