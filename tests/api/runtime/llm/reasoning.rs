//! A step's reasoning goes back to its model, and to nobody else.

use serde_json::{Value, json};

use super::refusing;
use crate::support::assertions::assert_state;
use crate::support::caller::{answer, message};
use crate::support::model::{APIS, Api, Call, Script};
use crate::support::rig::{Rig, WHOLE, halfway};
use crate::support::shop::{REQUEST, Shop, effect, gate};
use crate::support::tenant::text;

const THOUGHT: &str = "Quokkas first.";

fn thinking_then(tool: &str) -> Script {
    Script::opens().thinks(THOUGHT).calls(&[(tool, json!({"order": 7}))])
}

#[track_caller]
fn assert_sent_back(call: &Call, api: Api) {
    let signature = format!("signed:{THOUGHT}");
    let messages = call.messages();
    let (sent, expected) = match api {
        Api::OpenAi => {
            let step = &messages[messages.len() - 2];
            (json!([step["reasoning_content"], step["encrypted_content"]]), json!([THOUGHT, signature]))
        }
        Api::Responses => {
            let item = json!({"type": "reasoning", "id": "rs_1", "summary": [], "encrypted_content": signature});
            (messages[messages.len() - 3].clone(), item)
        }
        Api::Anthropic => {
            let block = json!({"type": "thinking", "thinking": THOUGHT, "signature": signature});
            (messages[messages.len() - 2]["content"][0].clone(), block)
        }
    };
    assert_eq!(sent, expected, "{}", call.body);
}

async fn assert_never_shown(shop: &Shop, task: &Value) {
    let for_owner = shop.tenant.owner.get(&format!("/tasks/{}", text(&task["id"]))).await.expect(200);
    let seen = json!([shop.caller.get(task).await, for_owner, shop.turns().await, shop.server.log()]).to_string();
    assert!(!seen.contains("Quokkas"), "{seen}");
}

#[tokio::test]
async fn reasoning_goes_back_after_a_pause() {
    for api in APIS {
        let shop = Shop::speaking(api).await;
        shop.guard(json!([gate("refund", "owner")])).await;
        assert_state(&shop.run(thinking_then("refund")).await, "INPUT_REQUIRED");
        shop.approve(&shop.pending().await[0]).await;
        let task = shop.caller.send(message(REQUEST)).await;

        assert_eq!(answer(&task), "Hello there.");
        let calls = shop.model.calls();
        assert_sent_back(&calls[1], api);
        // Claude refuses its thinking once these have changed.
        assert_eq!((calls[0].system(), &calls[0].body["tools"]), (calls[1].system(), &calls[1].body["tools"]));
        assert_never_shown(&shop, &task).await;
    }
}

#[tokio::test]
async fn reasoning_goes_back_after_a_crash() {
    for api in APIS {
        let mut shop = Shop::speaking(api).await;
        shop.model.next(thinking_then("lookup"));
        shop.model.next(halfway());
        shop.model.next(Script::says(WHOLE));
        let task = shop.caller.start(message(REQUEST)).await;
        assert_sent_back(&*shop.model.call(1).await, api);
        shop.rig.server.crash_and_restart().await;

        assert_eq!(answer(&shop.caller.at_rest(&task).await), WHOLE);
        assert_eq!(shop.model.calls()[2].body, shop.model.calls()[1].body);
        assert_eq!(shop.mcp.effects(), [effect("lookup")]);
        assert_never_shown(&shop, &task).await;
    }
}

#[tokio::test]
async fn reasoning_that_no_longer_holds_is_left_out_for_that_task_alone() {
    for (api, refusal) in [
        (Api::Anthropic, "messages.1.content.0: Invalid `signature` in `thinking` block."),
        (Api::Responses, "The encrypted content for item rs_1 could not be verified."),
    ] {
        let shop = Shop::speaking(api).await;
        shop.model.next(thinking_then("refund"));
        assert_state(&shop.run(refusing(400, refusal)).await, "COMPLETED");
        assert!(!shop.model.last_call().body.to_string().contains("Quokkas"));
        assert_eq!((shop.results(), shop.mcp.effects()), (vec!["refund done".to_owned()], vec![effect("refund")]));

        shop.run(thinking_then("lookup")).await;
        assert_sent_back(&shop.model.last_call(), api);
    }
}

#[tokio::test]
async fn reasoning_in_think_tags_is_kept_from_the_answer_wherever_the_chunks_split_it() {
    for api in APIS {
        let rig = Rig::speaking(api).await;
        for (said, expected) in [
            ("\n<think>Hmm, é</th</think>\n\nSure <think>ok</think>", "Sure <think>ok</think>"),
            ("<think>Never closed", ""),
            (" <thin", " <thin"),
            ("<b>Hi</b>", "<b>Hi</b>"),
        ] {
            for size in [1, 3, 100] {
                let pieces: Vec<String> =
                    said.chars().collect::<Vec<_>>().chunks(size).map(String::from_iter).collect();
                rig.model.next(pieces.iter().fold(Script::opens(), |script, piece| script.then(piece)));
                assert_eq!(answer(&rig.caller.send(message("Hi")).await), expected);
            }
        }
    }
}

#[tokio::test]
async fn reasoning_in_think_tags_goes_back_in_them() {
    let shop = Shop::open().await;
    let task = shop.run(Script::says("<think>Quokkas.</think>\nLooking.").calls(&[("lookup", json!({}))])).await;
    assert_eq!(answer(&task), "Looking.\n\nHello there.");
    assert_eq!(shop.model.last_call().dialogue()[1], "assistant: <think>Quokkas.</think>\nLooking.");
}

#[tokio::test]
async fn reasoning_that_the_template_opened_is_taken_out_and_from_then_on_held_back() {
    let rig = Rig::llm().await;
    let ask = async |question: &str, pieces: &[&str]| {
        rig.model.next(pieces.iter().fold(Script::opens(), |script, piece| script.then(piece)));
        answer(&rig.caller.send(message(question)).await)
    };
    for named in ["End it with </think>.", "Use `</think>`.", "```\n</think>\n```"] {
        assert_eq!(ask("Hi", &[named]).await, named);
    }
    assert_eq!(ask("Repeat a</think>b", &["a</think>b"]).await, "a</think>b");

    assert_eq!(ask("Hi", &["Quokkas.\n</th", "ink>\n\nSure", "."]).await, "Sure.");
    assert_eq!(ask("Hi", &["Wombats.", "</think>", "Sure."]).await, "Sure.");
    assert!(!rig.server.dump().await.contains("Wombats"));

    // A server that has since been given a parser loses nothing, and streams again.
    assert_eq!(ask("Hi", &["Just the ", "answer."]).await, "Just the answer.");
    assert!(!rig.server.dump().await.contains("template_opens_thinking"));
}
