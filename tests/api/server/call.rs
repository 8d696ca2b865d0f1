use std::io::Write;
use std::process::Stdio;

use crate::support::assertions::assert_has;
use crate::support::model::Script;
use crate::support::rig::Rig;
use crate::support::server::portico;
use crate::support::shop::asking;

/// Gives whether it succeeded, and its standard output and error.
async fn call(key: &str, arguments: &[&str], input: &str) -> (bool, String, String) {
    let mut command = portico(&[("PORTICO_KEY".into(), key.into())]);
    command.arg("call").args(arguments).stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
    let mut child = command.spawn().unwrap();
    child.stdin.take().unwrap().write_all(input.as_bytes()).unwrap();
    let output = tokio::task::spawn_blocking(|| child.wait_with_output().unwrap()).await.unwrap();
    (output.status.success(), String::from_utf8(output.stdout).unwrap(), String::from_utf8(output.stderr).unwrap())
}

#[tokio::test]
async fn it_prints_the_answer_and_none_of_its_control_characters() {
    let rig = Rig::echo().await;
    let card = format!("{}/.well-known/agent-card.json", rig.caller.client.base);
    for url in [&rig.caller.client.base, &card] {
        assert_eq!(call(&rig.secret, &[url, "Grüße\u{1b}[2J"], "").await, (true, "Grüße[2J\n".into(), String::new()));
    }
}

#[tokio::test]
async fn lines_are_one_conversation_and_the_next_answers_a_question() {
    let rig = Rig::llm().await;
    for script in [Script::says("Hello ").then("there."), asking(), Script::says("Europe it is.")] {
        rig.model.next(script);
    }
    let (succeeded, said, _) = call(&rig.secret, &[&rig.caller.client.base], "Hi\r\n\nSales?\nEU\n").await;
    assert!(succeeded && said.starts_with("Hello there.\n") && said.ends_with("Europe it is.\n"), "{said}");
    assert_has(&said, "Which region?");
    assert_eq!(rig.model.call(1).await.dialogue(), ["user: Hi", "assistant: Hello there.", "user: Sales?"]);
    assert_has(&rig.model.last_call().tool_results()[0], "EU");
}

#[tokio::test]
async fn a_refusal_is_explained() {
    let rig = Rig::funded_with(0).await;
    let (url, elsewhere) = (&rig.caller.client.base, rig.tenant.endpoint("nobody").base);
    for (key, url, explanation) in [
        ("", url, "Set PORTICO_KEY"),
        (&rig.secret, url, "does not have the funds"),
        (&rig.secret, &elsewhere, "Check the URL"),
    ] {
        let (succeeded, said, error) = call(key, &[url, "Hi"], "").await;
        assert!(!succeeded && said.is_empty());
        assert_has(&error, explanation);
    }
}
