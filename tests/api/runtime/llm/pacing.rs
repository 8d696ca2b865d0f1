//! A long answer, whose stream is read only on ticks.

use std::sync::Arc;
use std::time::Duration;

use portico::base::outbound::muting::ResponseSocket;
use serde_json::{Value, json};
use tokio::time::{sleep, timeout};

use crate::support::caller::{answer, last_state, message, state};
use crate::support::client::Events;
use crate::support::model::{Call, Model, Script};
use crate::support::rig::Rig;
use crate::support::{PATIENCE, eventually};

const WORDS: usize = 60;

/// It waits before each word but the first, and before its end.
fn counting() -> Script {
    (0..WORDS).fold(Script::opens(), |script, number| script.then(&format!("{number} ")).waits())
}

fn count() -> String {
    (0..WORDS).map(|number| format!("{number} ")).collect()
}

/// Gives once the stream has shown every word. The model is then still waiting to end.
async fn stream_every_word(rig: &Rig) -> (Events, Value, Arc<Call>) {
    rig.model.next(counting());
    let mut events = rig.caller.stream("SendStreamingMessage", json!({"message": message("Count")})).await;
    let task = events.next().await.unwrap().data["result"]["task"].take();
    let call = rig.model.call(0).await;
    for _ in 1..WORDS {
        sleep(Duration::from_millis(20)).await;
        call.release();
    }
    let mut shown = String::new();
    while shown.len() < count().len() {
        let event = events.next().await.unwrap();
        shown += event.data["result"]["artifactUpdate"]["artifact"]["parts"][0]["text"].as_str().unwrap();
    }
    assert_eq!(shown, count());
    (events, task, call)
}

#[tokio::test]
async fn every_word_is_shown_though_no_more_follows_it() {
    let rig = Rig::llm().await;
    let (events, task, call) = stream_every_word(&rig).await;
    call.release();
    assert_eq!(last_state(&events.rest().await), "COMPLETED");
    assert_eq!(answer(&rig.caller.get(&task).await), count());
}

#[tokio::test]
async fn a_cancel_late_in_an_answer_hangs_up_on_the_model() {
    let rig = Rig::llm().await;
    let (_events, task, call) = stream_every_word(&rig).await;
    assert_eq!(state(&rig.caller.cancel(&task).await), "CANCELED");
    call.hung_up().await;
}

#[cfg(target_os = "linux")]
#[tokio::test]
async fn a_muted_socket_wakes_nobody_until_it_is_unmuted() {
    let model = Model::start().await;
    model.next(Script::opens().waits().then("late").waits());
    let request = reqwest::Client::builder().no_proxy().build().unwrap().post(format!("{}/chat", model.url));
    let mut response = request.send().await.unwrap();
    while timeout(Duration::from_millis(100), response.chunk()).await.is_ok() {}

    let mut socket = ResponseSocket::of(&response).unwrap();
    eventually("the socket is found", async || socket.mute().map(drop)).await;
    let muted = socket.mute().unwrap();
    assert!(!muted.has_unread_bytes());
    model.last_call().release();
    eventually("the text arrives", async || muted.has_unread_bytes().then_some(())).await;
    assert!(timeout(Duration::from_millis(100), response.chunk()).await.is_err());

    drop(muted);
    let chunk = timeout(PATIENCE, response.chunk()).await.unwrap().unwrap().unwrap();
    assert!(String::from_utf8_lossy(&chunk).contains("late"));
}
