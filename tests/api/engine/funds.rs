//! Holds, budgets, and what happens when the money runs short.

use futures_util::future::join_all;
use serde_json::json;

use crate::support::caller::{message, message_in, refusal, state, status_text};
use crate::support::model::{Script, USAGE};
use crate::support::rig::{RUN_FEE, Rig};

async fn set_budget(rig: &Rig, micros: Option<i64>) {
    let path = format!("/agents/{}/grants/{}", rig.slug, rig.key_id);
    rig.tenant.owner.put(&path, json!({"monthly_budget_micros": micros})).await.expect(200);
}

#[tokio::test]
async fn a_run_holds_its_worst_case_and_settles_on_what_it_used() {
    let rig = Rig::llm().await;
    rig.price_tokens(1, 10).await;
    let (task, call) = rig.start_halfway(message(&"x".repeat(5000))).await;
    let (balance, held) = rig.funds().await;
    assert_eq!(balance, 5_000_000);
    assert!((5000..10_000).contains(&(held - RUN_FEE - 10 * 32_000)), "{held}");

    call.release();
    rig.caller.at_rest(&task).await;
    assert_eq!(rig.funds().await, (balance - RUN_FEE - USAGE.0 - 10 * USAGE.1, 0));
}

#[tokio::test]
async fn short_funds_lower_the_output_cap_to_what_they_cover() {
    let rig = Rig::funded_with(RUN_FEE + 1050).await;
    rig.price_tokens(0, 100).await;
    // A provider that ignores the cap is still paid no more than the hold.
    rig.model.next(Script::says(&"word ".repeat(500)).usage(11, 500));
    assert_eq!(state(&rig.caller.send(message("Hi")).await), "COMPLETED");
    assert_eq!(rig.model.last_call().body["max_tokens"], 10);
    assert_eq!(rig.funds().await, (50, 0));
}

#[tokio::test]
async fn a_call_whose_input_is_not_covered_is_refused_and_free() {
    let rig = Rig::funded_with(RUN_FEE + 5000).await;
    rig.price_tokens(1, 0).await;
    assert_eq!(refusal(rig.caller.try_send(message(&"x".repeat(6000))).await, 400), "INSUFFICIENT_FUNDS");

    assert_eq!(rig.funds().await, (RUN_FEE + 5000, 0));
    assert!(rig.model.calls().is_empty() && rig.tenant.owner.items("/conversations").await.is_empty());
    assert_eq!(state(&rig.caller.send(message("Short")).await), "COMPLETED");
}

#[tokio::test]
async fn a_task_whose_history_is_not_covered_fails_for_free_before_the_model_is_called() {
    let rig = Rig::funded_with(2 * RUN_FEE + 5000).await;
    rig.caller.send(message_in("c", &"x".repeat(6000))).await;
    rig.price_tokens(1, 0).await;
    let task = rig.caller.send(message_in("c", "Short")).await;

    assert!(state(&task) == "FAILED" && status_text(&task).contains("INSUFFICIENT_FUNDS"), "{task}");
    assert_eq!((rig.model.calls().len(), rig.funds().await), (1, (RUN_FEE + 5000, 0)));
}

#[tokio::test]
async fn funds_for_one_run_let_one_of_twenty_calls_run() {
    let rig = Rig::funded_with(2 * RUN_FEE - 1).await;
    rig.configure(json!({"max_tasks": 0})).await;
    let replica = rig.server.replica().await;
    let callers = [rig.caller.clone(), rig.caller.via(&replica.url)];
    let replies = join_all((0..20).map(|n| callers[n % 2].try_send(message("Hi")))).await;

    let count = |status| replies.iter().filter(|reply| reply.status == status).count();
    assert_eq!((count(200), count(400), rig.model.calls().len()), (1, 19, 1));
    assert_eq!(rig.funds().await, (RUN_FEE - 1, 0));
}

#[tokio::test]
async fn without_funds_reads_and_cancels_work_and_a_credit_restores_service() {
    let rig = Rig::funded_with(RUN_FEE).await;
    let (task, _) = rig.start_halfway(message("Hi")).await;
    assert_eq!(refusal(rig.caller.try_send(message("Hi")).await, 400), "INSUFFICIENT_FUNDS");

    assert_eq!(state(&rig.caller.cancel(&task).await), "CANCELED");
    assert_eq!(rig.funds().await, (0, 0));
    assert_eq!(state(&rig.caller.get(&task).await), "CANCELED");
    assert_eq!(rig.caller.result("ListTasks", json!({})).await["totalSize"], 1);
    rig.credit(RUN_FEE).await;
    assert_eq!(state(&rig.caller.send(message("Hi")).await), "COMPLETED");
}

#[tokio::test]
async fn a_budget_bounds_one_grant_under_concurrent_calls() {
    let rig = Rig::echo().await;
    rig.configure(json!({"max_tasks": 0})).await;
    set_budget(&rig, Some(3 * RUN_FEE + 1)).await;
    let replies = join_all((0..12).map(|_| rig.caller.try_send(message("Hi")))).await;

    let refused = replies.into_iter().filter(|reply| reply.status != 200).map(|reply| refusal(reply, 400));
    assert_eq!(refused.collect::<Vec<_>>(), ["BUDGET_SPENT"; 9]);
    assert_eq!(rig.caller.result("ListTasks", json!({})).await["totalSize"], 3);
    rig.tenant.key(&rig.slug).await.caller.send(message("Hi")).await;
    set_budget(&rig, None).await;
    rig.caller.send(message("Hi")).await;
}

#[tokio::test]
async fn a_budget_lowers_the_output_cap_and_counts_what_is_held() {
    let rig = Rig::llm().await;
    rig.price_tokens(0, 100).await;
    set_budget(&rig, Some(RUN_FEE + 5000)).await;
    let (_, call) = rig.start_halfway(message("Hi")).await;
    assert_eq!(call.body["max_tokens"], 50);
    assert_eq!(refusal(rig.caller.try_send(message("Hi")).await, 400), "BUDGET_SPENT");
}

#[tokio::test]
async fn a_budget_is_renewed_by_a_new_month_and_not_by_a_new_grant() {
    let rig = Rig::echo().await;
    set_budget(&rig, Some(RUN_FEE)).await;
    rig.caller.send(message("Hi")).await;
    rig.tenant.owner.delete(&format!("/agents/{}/grants/{}", rig.slug, rig.key_id)).await.expect(204);
    set_budget(&rig, Some(RUN_FEE)).await;
    assert_eq!(refusal(rig.caller.try_send(message("Hi")).await, 400), "BUDGET_SPENT");

    assert_eq!(rig.tenant.owner.items(&format!("/agents/{}/grants", rig.slug)).await[0]["spent_micros"], RUN_FEE);

    let a_month_ago =
        "UPDATE usage SET created_at = created_at - interval '32 days'; UPDATE usage_day SET day = day - 32";
    rig.server.execute(a_month_ago).await;
    rig.caller.send(message("Hi")).await;
}
