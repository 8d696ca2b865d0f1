//! Tokens that are not plainly reported.

use serde_json::{Value, json};

use super::tokens;
use crate::support::caller::{message, state};
use crate::support::eventually;
use crate::support::model::{APIS, Script};
use crate::support::rig::{RUN_FEE, Rig};

/// Cancels once the stored meter has at least this much output.
async fn cancel_at(rig: &Rig, task: &Value, output_tokens: i64) -> Value {
    let metered =
        format!("SELECT id FROM open_task WHERE (meter #>> '{{current,output_tokens}}')::int >= {output_tokens}");
    eventually("usage is stored", async || rig.server.rows(&metered).await.pop()).await;
    rig.caller.cancel(task).await
}

#[tokio::test]
async fn a_cancel_counts_the_prompt_and_the_reasoning_and_arguments_that_had_streamed() {
    let long = "word ".repeat(400);
    for api in APIS {
        let rig = Rig::speaking(api).await;
        for (script, least_output) in [
            (Script::opens(), 0),
            (Script::opens().thinks(&long), 500),
            (Script::opens().calls(&[("create_report", json!({"content": long}))]), 500),
        ] {
            rig.model.next(script.without_usage().waits());
            let task = cancel_at(&rig, &rig.caller.start(message(&long)).await, least_output).await;
            let [input, output] = tokens(&task);
            assert_eq!(state(&task), "CANCELED");
            assert!((500..1000).contains(&input) && (least_output..least_output + 20).contains(&output), "{task}");
        }
    }
}

#[tokio::test]
async fn usage_is_stored_while_reasoning_streams_without_a_gap() {
    let rig = Rig::llm().await;
    let script = (0..2000).fold(Script::opens(), |script, _| script.thinks("word").waits());
    rig.model.next(script);
    let task = rig.caller.start(message("Hi")).await;
    let call = rig.model.call(0).await;
    let keep_thinking = async {
        loop {
            call.release();
            tokio::time::sleep(std::time::Duration::from_millis(20)).await;
        }
    };
    let task = tokio::select! { task = cancel_at(&rig, &task, 30) => task, () = keep_thinking => unreachable!() };
    assert_eq!(state(&task), "CANCELED");
}

#[tokio::test]
async fn a_count_over_the_cap_is_clamped_to_it() {
    for api in APIS {
        let rig = Rig::speaking(api).await;
        rig.price_tokens(1, 1).await;
        rig.change_runtime(json!({"max_output_tokens": 100})).await;
        rig.model.next(Script::says("ok").usage(11, 2000));
        let task = rig.caller.send(message("Hi")).await;
        assert_eq!((tokens(&task), &task["metadata"]["portico/usage"]["estimated"]), ([11, 100], &json!(true)));

        rig.model.next(Script::says("ok").usage(i64::MAX, i64::MAX));
        let [input, output] = tokens(&rig.caller.send(message("Hi")).await);
        assert!((500..3000).contains(&input) && output == 100, "{input} and {output}");
        assert_eq!(rig.tenant.charges().await, [RUN_FEE + 111, RUN_FEE + input + 100]);
    }
}
