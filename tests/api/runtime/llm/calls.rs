//! The `llm` runtime, on each model API.

use std::time::Duration;

use serde_json::json;

use crate::support::caller::{answer, message, state, status_text};
use crate::support::model::{APIS, Api, Script, USAGE};
use crate::support::rig::{HALF, INSTRUCTIONS, PROVIDER_KEY, RUN_FEE, Rig};

#[tokio::test]
async fn each_api_is_called_in_its_own_way_and_its_usage_is_reported() {
    for (api, path, header, credential) in [
        (Api::OpenAi, "/v1/chat/completions", "authorization", format!("Bearer {PROVIDER_KEY}")),
        (Api::Responses, "/v1/responses", "authorization", format!("Bearer {PROVIDER_KEY}")),
        (Api::Anthropic, "/v1/messages", "x-api-key", PROVIDER_KEY.to_owned()),
    ] {
        let rig = Rig::speaking(api).await;
        let task = rig.caller.send(message("Hi")).await;
        assert_eq!((state(&task), answer(&task).as_str()), ("COMPLETED", "Hello there."));
        let usage = &task["metadata"]["portico/usage"];
        assert_eq!((&usage["inputTokens"], &usage["outputTokens"]), (&json!(USAGE.0), &json!(USAGE.1)));
        assert_eq!(usage["estimated"], false);

        let call = rig.model.last_call();
        assert_eq!((call.path.as_str(), &call.headers[header]), (path, &credential));
        assert_eq!((&call.body["stream"], call.output_cap()), (&json!(true), 32_000));
        match api {
            Api::OpenAi => assert_eq!(call.body["stream_options"]["include_usage"], true),
            Api::Responses => assert_eq!(call.body["store"], false),
            Api::Anthropic => assert!(call.headers.contains_key("anthropic-version")),
        }
        rig.change_runtime(json!({"max_output_tokens": 50})).await;
        rig.caller.send(message("Hi")).await;
        assert_eq!(rig.model.last_call().output_cap(), 50);
    }
}

#[tokio::test]
async fn the_model_is_told_that_an_a2a_caller_is_untrusted_and_gets_its_text_unchanged() {
    for api in APIS {
        let rig = Rig::speaking(api).await;
        let text = "  Line one\r\n\t<b>\"two\"</b> \0 e\u{301} 🙂 ";
        rig.caller.send(message(text)).await;
        let call = rig.model.last_call();
        assert!([INSTRUCTIONS, "outside", "untrusted"].iter().all(|words| call.system().contains(words)));
        assert_eq!(call.dialogue(), [format!("user: {text}")]);
        let sent = format!("{} {:?}", call.body, call.headers);
        assert!(!sent.contains(&rig.secret) && !call.body.to_string().contains(PROVIDER_KEY));

        rig.tenant.owner.post(&format!("/agents/{}/chat", rig.slug), json!({"text": "Hi"})).await.expect(200);
        assert_eq!(rig.model.last_call().system(), INSTRUCTIONS);
    }
}

#[tokio::test]
async fn a_providers_new_key_is_used_by_the_next_call_on_every_replica() {
    let rig = Rig::llm().await;
    let replica = rig.server.replica().await;
    rig.caller.send(message("Hi")).await;

    let provider = rig.tenant.owner.items("/providers").await.remove(0);
    let path = format!("/api/v1/orgs/{}/providers/{}", rig.tenant.id, provider["id"].as_str().unwrap());
    rig.tenant.owner.at(&replica.url).patch(&path, json!({"api_key": "sk-rotated-0123456789"})).await.expect(200);
    rig.caller.send(message("Hi again")).await;
    assert_eq!(rig.model.call(1).await.headers["authorization"], "Bearer sk-rotated-0123456789");
}

#[tokio::test]
async fn a_models_text_is_kept_exactly_even_if_there_is_none() {
    let rig = Rig::llm().await;
    for text in ["\0 \r\n\ndata: x\n\n \u{2028} \u{feff} 👩‍👩‍👧", ""] {
        rig.model.next(Script::says(text));
        let task = rig.caller.get(&rig.caller.send(message("Hi")).await).await;
        assert_eq!((state(&task), answer(&task).as_str()), ("COMPLETED", text));
    }
}

#[tokio::test]
async fn a_cancel_stops_the_model_call_before_or_after_its_first_token() {
    for api in APIS {
        let rig = Rig::speaking(api).await;
        rig.model.next(Script::opens().waits());
        let silent = (rig.caller.start(message("Hi")).await, rig.model.call(0).await);
        for (task, call) in [silent, rig.start_halfway(message("Hi")).await] {
            assert_eq!(state(&rig.caller.cancel(&task).await), "CANCELED");
            call.hung_up().await;
        }
    }
}

#[tokio::test]
async fn a_busy_or_broken_provider_is_retried_and_the_turn_is_charged_once() {
    for api in APIS {
        let rig = Rig::speaking(api).await;
        rig.model.next(Script::opens().drops());
        rig.model.next(Script::refuses(429, "{}").header("retry-after", "0"));
        rig.model.next(Script::refuses(503, "{}").header("retry-after", "Wed, 21 Oct 2015 07:28:00 GMT"));
        let task = rig.caller.send(message("Hi")).await;

        assert_eq!((state(&task), answer(&task).as_str()), ("COMPLETED", "Hello there."));
        assert_eq!(task["metadata"]["portico/usage"]["inputTokens"], USAGE.0);
        assert_eq!((rig.model.calls().len(), rig.tenant.charges().await), (4, vec![RUN_FEE]));
    }
}

#[tokio::test]
async fn a_retry_is_no_sooner_than_retry_after_asks() {
    let rig = Rig::llm().await;
    rig.model.next(Script::refuses(429, "{}").header("retry-after", "2"));
    assert_eq!(state(&rig.caller.send(message("Hi")).await), "COMPLETED");
    let calls = rig.model.calls();
    assert!(calls[1].at - calls[0].at >= Duration::from_secs(2));
}

#[tokio::test]
async fn retries_are_bounded_in_number_and_in_waiting() {
    for (wait, calls) in [("0", 4), ("3600", 1)] {
        let rig = Rig::llm().await;
        rig.model.always(Script::refuses(429, "{}").header("retry-after", wait));
        let task = rig.caller.send(message("Hi")).await;
        assert_eq!((state(&task), rig.model.calls().len()), ("FAILED", calls));
        assert!(status_text(&task).contains("rate limit"), "{task}");
    }
}

#[tokio::test]
async fn a_stream_that_breaks_after_text_fails_the_task_and_is_not_repeated() {
    for api in APIS {
        let rig = Rig::speaking(api).await;
        let overloaded = r#"{"type": "error", "error": {"type": "overloaded_error"}}"#;
        for (script, cause) in
            [(Script::says(HALF).drops(), "broke"), (Script::says(HALF).emits(overloaded), "overloaded")]
        {
            rig.model.next(script);
            let task = rig.caller.send(message("Hi")).await;
            assert_eq!((state(&task), answer(&task).as_str()), ("FAILED", HALF));
            assert!(status_text(&task).contains(cause), "{task}");
        }
        assert_eq!(rig.model.calls().len(), 2);
    }
}

#[tokio::test]
async fn a_failure_names_its_cause_and_leaks_nothing() {
    let rig = Rig::llm().await;
    let leak = format!("{PROVIDER_KEY} at {} for '{INSTRUCTIONS}'", rig.model.url);
    let body = |code: &str| json!({"error": {"code": code, "message": leak}}).to_string();
    let failures = [
        (Script::refuses(401, &body("invalid_api_key")), "credentials"),
        (Script::refuses(404, &body("model_not_found")), "no such model"),
        (Script::refuses(400, &body("context_length_exceeded")), "too long"),
        (Script::refuses(422, &body("other")), "422"),
        (Script::refuses(307, "").header("location", &format!("{}/moved", rig.model.url)), "redirect"),
        (Script::refuses(200, &body("other")), "stream"),
        (Script::opens().emits(&leak), "not JSON"),
        (Script::says("So").emits(&body("other")), "error"),
    ];
    let mut told = String::new();
    for (index, (script, cause)) in failures.into_iter().enumerate() {
        rig.model.next(script);
        let task = rig.caller.send(message("Hi")).await;
        assert_eq!((state(&task), rig.model.calls().len()), ("FAILED", index + 1), "{task}");
        assert!(status_text(&task).contains(cause), "{cause} is not in {task}");
        told += &task.to_string();
    }
    assert!([PROVIDER_KEY, INSTRUCTIONS, "127.0.0.1"].iter().all(|private| !told.contains(private)), "{told}");
    for kept in [rig.server.log(), rig.server.dump().await] {
        assert!(!kept.contains(PROVIDER_KEY) && !kept.contains(&rig.secret));
    }
}

#[tokio::test]
async fn a_run_that_passes_its_time_limit_fails_and_stops_its_model_call() {
    let rig = Rig::llm().await;
    rig.configure(json!({"run_timeout": "3s"})).await;
    rig.model.next(Script::opens().waits());
    let task = rig.caller.send(message("Hi")).await;

    assert!(state(&task) == "FAILED" && status_text(&task).contains("3s"), "{task}");
    rig.model.call(0).await.hung_up().await;
    assert_eq!((rig.tenant.charges().await, rig.funds().await.1), (vec![RUN_FEE], 0));
}

#[tokio::test]
async fn a_turn_ends_with_the_models_last_event_even_if_the_connection_stays_open() {
    let endings: [(Api, &[&str]); 3] = [
        (Api::OpenAi, &[r#"{"choices": [{"finish_reason": "stop"}]}"#, "[DONE]"]),
        (Api::Responses, &[r#"{"type": "response.completed"}"#]),
        (
            Api::Anthropic,
            &[r#"{"type": "message_delta", "delta": {"stop_reason": "end_turn"}}"#, r#"{"type": "message_stop"}"#],
        ),
    ];
    for (api, ending) in endings {
        let rig = Rig::speaking(api).await;
        rig.configure(json!({"run_timeout": "20s"})).await;
        rig.model.next(ending.iter().fold(Script::says("Done."), |script, event| script.emits(event)).waits());
        assert_eq!(state(&rig.caller.send(message("Hi")).await), "COMPLETED");
    }
}
