//! Sub-agents.

use serde_json::{Value, json};

use crate::support::assertions::{assert_has, assert_state};
use crate::support::caller::{Caller, message, message_in, status_text};
use crate::support::eventually;
use crate::support::mcp::CALL;
use crate::support::model::{Api, Model, Script};
use crate::support::rig::{PROVIDER_KEY, RUN_FEE, WHOLE, halfway};
use crate::support::shop::{
    REQUEST, Shop, TOOL_FEE, approving, asking, calling, effect, gate, message_on, request_of, response_on,
};
use crate::support::tenant::{Tenant, text};

/// An agent that is not exposed. It has the shop's tools, and a model server of its own.
struct Child {
    slug: String,
    model: Model,
}

impl Child {
    async fn new(shop: &Shop, guardrails: Value, sub_agents: &[&str]) -> Self {
        let (owner, model) = (&shop.tenant.owner, Model::start().await);
        let provider = owner.post("/providers", model.provider(Api::OpenAi, PROVIDER_KEY)).await.expect(201);
        let runtime = json!({
            "kind": "llm", "provider": provider["id"], "model": "small", "connectors": [shop.connector],
            "sub_agents": sub_agents,
        });
        let agent = owner.post("/agents", json!({"name": "Clerk", "runtime": runtime, "guardrails": guardrails})).await;
        model.always(Script::says("Clerk's answer."));
        Self { slug: text(&agent.expect(201)["slug"]), model }
    }
}

fn delegating(slug: &str) -> Script {
    Script::opens().calls(&[(slug, json!({"message": "Handle order 7"}))])
}

/// The parent's next step delegates to the child.
async fn family(guardrails: Value) -> (Shop, Child) {
    let shop = Shop::open().await;
    let child = Child::new(&shop, guardrails, &[]).await;
    shop.change_runtime(json!({"sub_agents": [child.slug]})).await;
    shop.model.next(delegating(&child.slug));
    (shop, child)
}

/// The shop's caller, at the child's own endpoint.
async fn granted_too(shop: &Shop, child: &Child) -> Caller {
    shop.tenant.configure(&child.slug, json!({"enabled": true})).await;
    shop.tenant.owner.put(&format!("/agents/{}/grants/{}", child.slug, shop.key_id), json!({})).await.expect(200);
    Caller { client: shop.tenant.endpoint(&child.slug).bearing(&shop.secret) }
}

async fn child_task(shop: &Shop) -> Value {
    let mut children = shop.server.rows("SELECT id, state FROM task WHERE parent_id IS NOT NULL").await;
    assert_eq!(children.len(), 1);
    children.remove(0)
}

async fn child_is_cancelled(shop: &Shop) {
    eventually("the child is cancelled", async || (child_task(shop).await["state"] == "canceled").then_some(())).await;
}

#[tokio::test]
async fn a_child_answers_as_a_tool_and_is_billed_to_the_source_and_caller_that_started_it() {
    let (shop, child) = family(json!([])).await;
    shop.configure(json!({"max_tasks": 1})).await;
    assert_state(&shop.caller.send(message(REQUEST)).await, "COMPLETED");
    assert_eq!(shop.results(), ["Clerk's answer."]);
    assert_eq!(child.model.last_call().dialogue(), ["user: Handle order 7"]);
    assert_has(&child.model.last_call().system(), "untrusted");
    shop.model.next(delegating(&child.slug));
    shop.tenant.owner.post(&format!("/agents/{}/chat", shop.slug), json!({"text": "Hi"})).await.expect(200);

    for (filter, runs, cost) in [
        (format!("source=a2a&caller={}", shop.key_id), 2, 2 * RUN_FEE + TOOL_FEE),
        ("source=chat".to_owned(), 2, 2 * RUN_FEE + TOOL_FEE),
        (format!("source=a2a&agent={}", child.slug), 1, RUN_FEE),
    ] {
        let total = &shop.tenant.owner.items(&format!("/usage?{filter}")).await[0];
        assert_eq!(json!([total["runs"], total["cost_micros"]]), json!([runs, cost]), "{filter}");
    }
}

#[tokio::test]
async fn a_child_spends_the_budget_of_the_grant_that_started_it() {
    let (shop, child) = family(json!([])).await;
    let budget = json!({"monthly_budget_micros": 2 * (2 * RUN_FEE + TOOL_FEE) - 1});
    shop.tenant.owner.put(&format!("/agents/{}/grants/{}", shop.slug, shop.key_id), budget).await.expect(200);
    assert_state(&shop.caller.send(message(REQUEST)).await, "COMPLETED");
    assert_has(status_text(&shop.run(delegating(&child.slug)).await), "BUDGET");
    assert_eq!(child.model.calls().len(), 1);
}

#[tokio::test]
async fn a_child_is_hidden_even_from_a_caller_who_may_use_its_agent() {
    let (shop, child) = family(json!([])).await;
    let direct = granted_too(&shop, &child).await;
    child.model.next(asking());
    shop.caller.send(message(REQUEST)).await;
    let hidden = child_task(&shop).await;
    for (caller, listed) in [(&shop.caller, 1), (&direct, 0)] {
        for method in ["GetTask", "CancelTask", "SubscribeToTask"] {
            assert_eq!(caller.error(method, json!({"id": hidden["id"]})).await["code"], -32001);
        }
        assert_eq!(caller.error("SendMessage", json!({"message": message_on(&hidden, "EU")})).await["code"], -32001);
        assert_eq!(caller.result("ListTasks", json!({})).await["tasks"].as_array().map_or(0, Vec::len), listed);
    }
}

#[tokio::test]
async fn naming_a_childs_context_does_not_open_its_conversation() {
    let (shop, child) = family(json!([])).await;
    let direct = granted_too(&shop, &child).await;
    child.model.next(asking());
    let task = shop.extended().send(message(REQUEST)).await;
    direct.send(message_in(&text(&request_of(&task)["nested"]["context_id"]), "What were you told?")).await;
    assert_eq!(child.model.last_call().dialogue(), ["user: What were you told?"]);
}

#[tokio::test]
async fn a_childs_failure_goes_back_to_the_parents_model() {
    let (shop, child) = family(json!([])).await;
    child.model.next(Script::refuses(400, "{}"));
    assert_state(&shop.caller.send(message(REQUEST)).await, "COMPLETED");
    assert_has(&shop.results()[0], "Error: The agent did not finish");
}

#[tokio::test]
async fn cancel_stops_a_running_child() {
    let (shop, child) = family(json!([])).await;
    child.model.next(halfway());
    let task = shop.caller.start(message(REQUEST)).await;
    let call = child.model.call(0).await;
    shop.caller.cancel(&task).await;
    call.hung_up().await;
    child_is_cancelled(&shop).await;
    assert_eq!(shop.funds().await.1, 0);
}

#[tokio::test]
async fn cancel_withdraws_a_paused_childs_request_at_once() {
    let (shop, child) = family(json!([gate("refund", "owner")])).await;
    child.model.next(calling("refund"));
    let task = shop.caller.send(message(REQUEST)).await;
    let request = shop.pending().await.remove(0);
    shop.caller.cancel(&task).await;
    assert_eq!(shop.status_of(&request).await, "withdrawn");
    child_is_cancelled(&shop).await;
}

#[tokio::test]
async fn a_grandchilds_wait_for_the_owner_surfaces_and_a_resend_carries_it_on() {
    let shop = Shop::open().await;
    let grandchild = Child::new(&shop, json!([gate("refund", "owner")]), &[]).await;
    let child = Child::new(&shop, json!([]), &[&grandchild.slug]).await;
    shop.change_runtime(json!({"sub_agents": [child.slug]})).await;
    child.model.next(delegating(&grandchild.slug));
    grandchild.model.next(calling("refund"));
    let task = shop.run(delegating(&child.slug)).await;
    let request = shop.pending().await.remove(0);
    let shown = json!(["agent", "caller", "source", "task_id"].map(|field| &request[field]));
    assert_eq!(shown, json!([grandchild.slug, shop.key_id, "a2a", task["id"]]));
    assert_state(&shop.extended().send(approving(&task, &request["id"])).await, "INPUT_REQUIRED");
    assert_eq!(shop.mcp.count(CALL), 0);

    shop.approve(&request).await;
    assert_has(status_text(&shop.caller.get(&task).await), "has decided");
    assert_state(&shop.caller.send(message(REQUEST)).await, "COMPLETED");
    assert_eq!((shop.mcp.effects(), shop.results()), (vec![effect("refund")], vec!["Clerk's answer.".to_owned()]));
}

#[tokio::test]
async fn a_childs_pause_lasts_as_long_as_the_one_that_the_caller_sees() {
    let (shop, child) = family(json!([gate("refund", "owner")])).await;
    shop.tenant.configure(&child.slug, json!({"pause_timeout": "1m"})).await;
    child.model.next(calling("refund"));
    shop.caller.send(message(REQUEST)).await;
    let gap = "SELECT child.due_at > parent.due_at - interval '1 hour' AS lasts
        FROM open_task child JOIN open_task parent ON parent.id = child.parent_id";
    assert_eq!(shop.server.rows(gap).await, [json!({"lasts": true})]);
}

#[tokio::test]
async fn a_childs_plain_questions_surface_and_take_plain_answers() {
    let (shop, child) = family(json!([])).await;
    child.model.next(asking());
    child.model.next(asking());
    let task = shop.caller.send(message(REQUEST)).await;
    assert_has(status_text(&task), "Which region?");
    assert_state(&shop.caller.send(message_on(&task, "EU")).await, "INPUT_REQUIRED");
    assert_state(&shop.caller.send(message_on(&task, "EU")).await, "COMPLETED");
    assert_eq!(child.model.last_call().tool_results(), ["EU", "EU"]);
}

#[tokio::test]
async fn a_childs_structured_requests_surface_as_nested() {
    let (shop, child) = family(json!([gate("refund", "caller")])).await;
    child.model.next(asking());
    child.model.next(calling("refund"));
    let task = shop.extended().send(message(REQUEST)).await;
    assert_eq!(request_of(&task)["nested"]["subagent_name"], child.slug);
    let answers = json!({"type": "ask_user_response", "id": request_of(&task)["id"], "answers": [{"answer": ["EU"]}]});
    let task = shop.extended().send(response_on(&task, answers)).await;

    let request = request_of(&task);
    assert_eq!(request["nested"]["tools"], request["tools"]);
    let wrong = json!({"message": approving(&task, &json!("other"))});
    assert_eq!(shop.extended().error("SendMessage", wrong).await["code"], -32602);
    assert_state(&shop.extended().send(approving(&task, &request["tools"][0]["id"])).await, "COMPLETED");
    assert_eq!(child.model.last_call().tool_results(), ["Which region?\nEU", "refund done"]);
}

#[tokio::test]
async fn a_guardrail_can_gate_a_delegation() {
    let (shop, child) = family(json!([])).await;
    shop.guard(json!([gate(&child.slug, "owner")])).await;
    assert_state(&shop.caller.send(message(REQUEST)).await, "INPUT_REQUIRED");
    assert!(child.model.calls().is_empty());
    shop.approve(&shop.pending().await[0]).await;
    shop.caller.send(message(REQUEST)).await;
    assert_eq!(shop.results(), ["Clerk's answer."]);
}

#[tokio::test]
async fn delegation_goes_four_deep_and_no_further() {
    let (shop, mut chain) = (Shop::open().await, Vec::<Child>::new());
    for _ in 0..5 {
        let below = chain.last().map(|child| child.slug.as_str());
        let child = Child::new(&shop, json!([]), below.as_slice()).await;
        below.into_iter().for_each(|slug| child.model.next(delegating(slug)));
        chain.push(child);
    }
    shop.change_runtime(json!({"sub_agents": [chain[4].slug]})).await;
    assert_state(&shop.run(delegating(&chain[4].slug)).await, "COMPLETED");
    assert!(chain[0].model.calls().is_empty());
    assert_has(&chain[1].model.last_call().tool_results()[0], "no deeper than 4");
}

#[tokio::test]
async fn a_cycle_is_refused_and_only_the_organizations_other_agents_can_be_listed() {
    let shop = Shop::open().await;
    let child = Child::new(&shop, json!([]), &[&shop.slug]).await;
    shop.change_runtime(json!({"sub_agents": [child.slug]})).await;
    child.model.next(delegating(&shop.slug));
    assert_state(&shop.run(delegating(&child.slug)).await, "COMPLETED");
    assert_has(&child.model.last_call().tool_results()[0], "cycle");

    let path = format!("/agents/{}", shop.slug);
    let mut runtime = shop.tenant.owner.get(&path).await.expect(200)["runtime"].take();
    for slug in [shop.slug.clone(), Tenant::new(&shop.server).await.echo_agent().await] {
        runtime["sub_agents"] = json!([slug]);
        shop.tenant.owner.patch(&path, json!({"runtime": runtime})).await.expect(400);
    }
}

#[tokio::test]
async fn after_a_crash_the_parent_finds_the_same_child() {
    let (mut shop, child) = family(json!([])).await;
    child.model.next(calling("refund"));
    child.model.next(halfway());
    let task = shop.caller.start(message(REQUEST)).await;
    child.model.call(1).await;
    shop.rig.server.crash_and_restart().await;
    assert_state(&shop.caller.at_rest(&task).await, "COMPLETED");
    assert_eq!(child_task(&shop).await["state"], "completed");
    assert_eq!((shop.results(), shop.mcp.count(CALL)), (vec!["Clerk's answer.".to_owned()], 1));
    assert_eq!(shop.tenant.charges().await, [RUN_FEE + TOOL_FEE; 2]);
}

#[tokio::test]
async fn after_a_crash_a_childs_approved_call_is_not_made_again() {
    let (mut shop, child) = family(json!([gate("refund", "owner")])).await;
    child.model.next(calling("refund"));
    shop.caller.send(message(REQUEST)).await;
    shop.approve(&shop.pending().await[0]).await;
    shop.mcp.hold(CALL);
    let task = shop.caller.start(message(REQUEST)).await;
    shop.mcp.has_had(1, CALL).await;
    shop.rig.server.crash_and_restart().await;
    assert_state(&shop.caller.at_rest(&task).await, "COMPLETED");
    assert_has(&shop.results()[0], "OUTCOME_UNKNOWN");
    assert_eq!(shop.mcp.count(CALL), 1);
}

fn delegating_to_many(slug: &str, count: usize) -> Script {
    Script::opens().calls(&vec![(slug, json!({"message": "Handle order 7"})); count])
}

/// Waits for a child's model to have had this many calls, and checks that no more children have been started.
async fn assert_started(shop: &Shop, child: &Child, calls: usize, tasks: usize) {
    child.model.call(calls - 1).await;
    let its_tasks = format!("SELECT FROM task t JOIN agent a ON a.id = agent_id WHERE slug = '{}'", child.slug);
    assert_eq!((child.model.calls().len(), shop.server.rows(&its_tasks).await.len()), (calls, tasks));
}

/// A call with six children, of which the first two are running and the rest are queued.
async fn crowded() -> (Shop, Child, Value) {
    let shop = Shop::open().await;
    let child = Child::new(&shop, json!([]), &[]).await;
    shop.change_runtime(json!({"sub_agents": [child.slug]})).await;
    shop.configure(json!({"max_tasks": 2})).await;
    child.model.always(halfway());
    shop.model.next(delegating_to_many(&child.slug, 6));
    let task = shop.caller.start(message(REQUEST)).await;
    assert_started(&shop, &child, 2, 2).await;
    (shop, child, task)
}

#[tokio::test]
async fn children_past_max_tasks_wait_their_turn_also_after_a_crash() {
    let (mut shop, child, task) = crowded().await;
    child.model.call(1).await.release();
    assert_started(&shop, &child, 3, 3).await;
    shop.rig.server.crash_and_restart().await;
    assert_started(&shop, &child, 5, 3).await;

    for index in 3..8 {
        child.model.call(index).await.release();
    }
    assert_state(&shop.caller.at_rest(&task).await, "COMPLETED");
    assert_eq!(shop.results(), [WHOLE; 6]);
    assert_eq!(shop.tenant.charges().await.iter().sum::<i64>(), 7 * RUN_FEE + 6 * TOOL_FEE);
}

#[tokio::test]
async fn queued_children_never_start_after_a_cancel_and_cost_nothing() {
    let (shop, child, task) = crowded().await;
    shop.caller.cancel(&task).await;
    let none_open = async || shop.server.rows("SELECT FROM task WHERE open").await.is_empty().then_some(());
    eventually("the children are cancelled", none_open).await;
    assert_started(&shop, &child, 2, 2).await;
    assert_eq!(shop.tenant.charges().await.iter().sum::<i64>(), 3 * RUN_FEE + 2 * TOOL_FEE);
}

#[tokio::test]
async fn the_bound_is_for_the_whole_tree_and_a_waiting_parent_does_not_count() {
    let shop = Shop::open().await;
    let grandchild = Child::new(&shop, json!([]), &[]).await;
    let child = Child::new(&shop, json!([]), &[&grandchild.slug]).await;
    shop.change_runtime(json!({"sub_agents": [child.slug]})).await;
    shop.model.next(delegating_to_many(&child.slug, 2));
    (0..2).for_each(|_| child.model.next(delegating_to_many(&grandchild.slug, 5)));
    grandchild.model.always(halfway());
    let task = shop.caller.start(message(REQUEST)).await;

    assert_started(&shop, &grandchild, 4, 4).await;
    for index in 0..10 {
        let call = grandchild.model.call(index).await;
        assert!(grandchild.model.calls().len() <= index + 4);
        call.release();
    }
    assert_state(&shop.caller.at_rest(&task).await, "COMPLETED");
}

#[tokio::test]
async fn paused_children_that_are_resumed_together_keep_to_the_bound() {
    let shop = Shop::open().await;
    let child = Child::new(&shop, json!([gate("refund", "owner")]), &[]).await;
    shop.change_runtime(json!({"sub_agents": [child.slug]})).await;
    shop.configure(json!({"max_tasks": 1})).await;
    (0..3).for_each(|_| child.model.next(calling("refund")));
    child.model.always(halfway());
    assert_state(&shop.run(delegating_to_many(&child.slug, 3)).await, "INPUT_REQUIRED");
    for request in shop.pending().await {
        shop.approve(&request).await;
    }

    let task = shop.caller.start(message(REQUEST)).await;
    for index in 3..6 {
        let call = child.model.call(index).await;
        assert_eq!(
            shop.server.rows("SELECT FROM task WHERE parent_id IS NOT NULL AND state = 'working'").await.len(),
            1
        );
        call.release();
    }
    assert_state(&shop.caller.at_rest(&task).await, "COMPLETED");
}
