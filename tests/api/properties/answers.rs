//! The reducer that makes one answer of a remote agent's events.

use portico::runtime::remote::reducer::{Earlier, Effect, EventOrigin, Outcome, Reducer, Tokens};
use proptest::prelude::*;
use serde_json::{Value, json};

use super::for_all;

const SECRET_PLAN: &str = "PRIVATE PLAN";

/// What a caller is left with.
#[derive(Debug, Default)]
struct Shown {
    answer: String,
    /// All the text that was sent as the answer, replaced or not.
    streamed: String,
    notes: Vec<String>,
    beside: Vec<String>,
    tools: usize,
    tokens: Tokens,
    everything: String,
    outcome: Option<Outcome>,
}

fn reduce(events: &[Value]) -> Shown {
    reduce_via(events.iter().map(|event| (event, EventOrigin::Send)))
}

fn reduce_via<'a>(events: impl IntoIterator<Item = (&'a Value, EventOrigin)>) -> Shown {
    let mut reducer = Reducer::new(Earlier::default(), false);
    let read = |event: &Value| portico::protocol::results::stream_item(event.clone().into()).unwrap();
    let outcome = events.into_iter().find_map(|(event, origin)| reducer.absorb(read(event), origin));
    let mut shown = Shown { outcome: outcome.or_else(|| reducer.end_of_stream()), ..Shown::default() };
    let text = |parts: &[portico::protocol::Part]| {
        parts.iter().filter_map(portico::protocol::Part::as_text).collect::<String>()
    };
    for effect in reducer.take_effects() {
        shown.everything += &format!("{effect:?}");
        match effect {
            Effect::Answer { parts, append } => {
                shown.answer.truncate(if append { usize::MAX } else { 0 }.min(shown.answer.len()));
                shown.answer += &text(&parts);
                shown.streamed += &text(&parts);
            }
            Effect::Note(parts) => shown.notes.push(text(&parts)),
            Effect::Beside { artifact, .. } => shown.beside.push(artifact.artifact_id),
            Effect::Tools(parts) => shown.tools += parts.len(),
            Effect::Tokens(tokens) => shown.tokens = tokens,
            Effect::EarlierAnswerAside(_) => panic!("there is no earlier answer"),
        }
    }
    shown
}

fn parts(content: impl Into<Value>) -> Value {
    match content.into() {
        text @ Value::String(_) => json!([{"text": text}]),
        parts => parts,
    }
}

fn said(content: impl Into<Value>) -> Value {
    json!({"messageId": uuid::Uuid::new_v4(), "role": "agent", "parts": parts(content)})
}

fn task(state: &str) -> Value {
    json!({"kind": "task", "id": "t", "status": {"state": state}})
}

fn status(state: &str, message: Value) -> Value {
    json!({"kind": "status-update", "taskId": "t", "status": {"state": state, "message": message}})
}

fn working(content: impl Into<Value>) -> Value {
    status("working", said(content))
}

fn message(content: impl Into<Value>) -> Value {
    with(said(content), json!({"kind": "message"}))
}

fn chunk(id: &str, content: impl Into<Value>, append: bool) -> Value {
    json!({"kind": "artifact-update", "taskId": "t", "artifact": {"artifactId": id, "parts": parts(content)}, "append": append})
}

fn named(name: &str, content: impl Into<Value>) -> Value {
    let mut event = chunk(name, content, false);
    event["artifact"]["name"] = name.into();
    event
}

fn with(mut value: Value, fields: Value) -> Value {
    value.as_object_mut().unwrap().extend(fields.as_object().unwrap().clone());
    value
}

fn completed() -> Value {
    status("completed", Value::Null)
}

fn in_a_task(events: impl IntoIterator<Item = Value>) -> Vec<Value> {
    [task("submitted")].into_iter().chain(events).chain([completed()]).collect()
}

fn tool_call() -> Value {
    working(json!([{"data": {"id": "c", "name": "lookup"}, "metadata": {"adk_type": "function_call"}}]))
}

/// As a model streams them. They repeat themselves, and split words and numbers.
fn tokens() -> impl Strategy<Value = Vec<String>> {
    const FIRST: [&str; 6] = ["The", "Hel", "ha", "Running", "42", "我"];
    const LATER: [&str; 16] =
        [" ha", "ha", " the", " Paris", "lo", ".", ",", " wörld", "\n\n", "- ", "3", "14", "**", "们", " ", "..."];
    let later = prop::collection::vec(prop::sample::select(&LATER[..]), 2..30);
    (prop::sample::select(&FIRST[..]), later)
        .prop_map(|(first, later)| [first, " is"].into_iter().chain(later).map(String::from).collect())
}

/// Each way in which an agent is known to send an answer.
fn renderings(tokens: &[String]) -> Vec<(&'static str, Vec<Value>)> {
    let whole = tokens.concat();
    let prefixes: Vec<String> = (1..=tokens.len()).map(|count| tokens[..count].concat()).collect();
    let each = |texts: &[String], event: &dyn Fn(usize, &str) -> Value| -> Vec<Value> {
        texts.iter().enumerate().map(|(index, text)| event(index, text)).collect()
    };
    let appended = each(tokens, &|index, text| chunk("a", text, index > 0));
    let statuses = each(tokens, &|_, text| working(text));
    let growing = each(&prefixes, &|_, text| working(text));
    let one_id = each(tokens, &|_, text| with(message(text), json!({"messageId": "m"})));
    let then = |events: &[Value], last: Value| in_a_task(events.iter().cloned().chain([last]));
    let artifact = || chunk("b", &*whole, false);
    let stored = json!({"artifacts": [{"artifactId": "a", "parts": tokens.iter().map(|text| json!({"text": text})).collect::<Value>()}]});
    let history = json!({"history": tokens.iter().map(|text| said(&**text)).collect::<Value>()});
    vec![
        ("one artifact", in_a_task([artifact()])),
        ("chunks", in_a_task(appended.clone())),
        ("chunks, then a replacement", then(&appended, chunk("a", &*whole, false))),
        ("chunks, then another artifact", then(&appended, artifact())),
        (
            "chunks, twice over",
            in_a_task(appended.iter().cloned().chain(each(tokens, &|index, text| chunk("b", text, index > 0)))),
        ),
        ("chunks, then a named artifact", then(&appended, named("result", &*whole))),
        ("chunks, then the task", then(&appended, with(task("completed"), stored.clone()))),
        ("chunks, then closing words", then(&appended, status("completed", said(&*whole)))),
        ("an artifact that is replaced as it grows", in_a_task(each(&prefixes, &|_, text| chunk("a", text, false)))),
        (
            "a new artifact each time it grows",
            in_a_task(each(&prefixes, &|index, text| chunk(&index.to_string(), text, false))),
        ),
        ("one status", in_a_task([working(&*whole)])),
        ("a status, then an artifact", in_a_task([working(&*whole), artifact()])),
        ("a status, then closing words", in_a_task([working(&*whole), status("completed", said(&*whole))])),
        ("a status for each token", in_a_task(statuses.clone())),
        ("a status for each token, then an artifact", then(&statuses, artifact())),
        ("a status for each token, then a status", then(&statuses, working(&*whole))),
        ("a status for each token, then closing words", then(&statuses, status("completed", said(&*whole)))),
        ("growing statuses", then(&growing, working(&*whole))),
        ("growing statuses, then an artifact", then(&growing, artifact())),
        ("a message for each token, in a task", in_a_task(one_id)),
        (
            "a message for each token",
            [message("")].into_iter().chain(each(tokens, &|_, text| message(text))).chain([message("")]).collect(),
        ),
        ("a finished task", vec![with(task("completed"), stored)]),
        ("a finished task's history", vec![with(task("completed"), history)]),
    ]
}

#[test]
fn however_it_is_sent_the_answer_is_whole_and_is_shown_once() {
    for_all(tokens(), |tokens| {
        let whole = tokens.concat();
        // "Running is..." is a note.
        if whole.starts_with("Running") && whole.trim_end().ends_with("...") {
            return;
        }
        for (way, events) in renderings(&tokens) {
            let shown = reduce(&events);
            assert!(matches!(shown.outcome, Some(Outcome::Completed | Outcome::Replied)), "{way}: {shown:?}");
            assert_eq!((&shown.answer, &shown.streamed), (&whole, &whole), "{way}");
            let has_no_notes = shown.notes.is_empty() || whole.starts_with("Running");
            assert!(has_no_notes && shown.beside.is_empty(), "{way}: {shown:?}");
        }
    });
}

#[test]
fn notes_thoughts_and_tool_calls_before_it_change_nothing() {
    let thought = json!([{"text": SECRET_PLAN, "metadata": {"adk_thought": true}}]);
    let distractions = [
        working("Searching the web..."),
        working(thought.clone()),
        chunk("thought", thought, false),
        named("thinking", SECRET_PLAN),
        with(message(SECRET_PLAN), json!({"metadata": {"some_category": "reasoning"}})),
        with(working(SECRET_PLAN), json!({"metadata": {"type": "thinking"}})),
        tool_call(),
        working(json!([{"data": {"tool_results": [{"content": "12"}]}}])),
        status("working", Value::Null),
    ];
    for_all((tokens(), prop::sample::subsequence(distractions.to_vec(), 0..=distractions.len())), |(tokens, first)| {
        let tokens = [vec!["So".to_owned(), ",".to_owned()], tokens].concat();
        for (way, mut events) in renderings(&tokens).into_iter().filter(|(_, events)| events[0] == task("submitted")) {
            events.splice(1..1, first.iter().cloned());
            let shown = reduce(&events);
            assert_eq!(shown.streamed, tokens.concat(), "{way}");
            assert!(!shown.everything.contains(SECRET_PLAN), "{way}");
        }
    });
}

#[test]
fn what_is_shown_grows_with_the_answer_and_not_with_the_events() {
    let text = |count: usize| "word ".repeat(count);
    let ways: [&dyn Fn(usize) -> Value; 5] = [
        &|count| working(text(count)),
        &|count| chunk("a", text(count), false),
        &|count| chunk("a", format!("{count} {}", text(count)), false),
        &|count| named("table", json!([{"data": {"rows": text(count)}}])),
        &|count| working(format!("Step {count} of many")),
    ];
    for way in ways {
        let shown = reduce(&in_a_task([named("response", "Yes.")].into_iter().chain((1..=1000).map(way))));
        let texts = shown.everything.matches("word").count() + shown.everything.matches("Step").count();
        assert!(texts <= 3000 && shown.notes.len() <= 100, "{texts} words, and {} notes", shown.notes.len());
    }
    let rewritten = reduce(&in_a_task((1..=1000).map(|count| chunk("a", format!("{count} {}", text(count)), false))));
    assert_eq!(rewritten.answer, format!("1000 {}", text(1000)));
    assert!(rewritten.streamed.len() < 2 * rewritten.answer.len());
}

#[test]
fn notes_are_told_from_the_answer() {
    let closing = |text| status("completed", said(text));
    let statuses = |texts: &[&str]| texts.iter().map(|text| working(*text)).collect::<Vec<_>>();
    let cases: Vec<(Vec<Value>, &str, &[&str])> = vec![
        (
            statuses(&["Looking up rates...", "Processing", "It is 1.1."]),
            "It is 1.1.",
            &["Looking up rates...", "Processing"],
        ),
        (statuses(&["step 1", "step 2", "Hello wörld"]), "Hello wörld", &["step 1", "step 2"]),
        (statuses(&["Thinking…", "4", "2"]), "42", &["Thinking…"]),
        (statuses(&["Let me check.", "It is sunny."]), "Let me check.\n\nIt is sunny.", &[]),
        (statuses(&["It is 1.1.", "Done."]), "It is 1.1.", &["Done."]),
        (statuses(&["Working on it..."]), "", &["Working on it..."]),
        (statuses(&["Done."]), "Done.", &[]),
        (statuses(&["The answer is 42", "Task completed."]), "The answer is 42", &["Task completed."]),
        (statuses(&["Let me check.", "12 are in stock."]), "Let me check.\n\n12 are in stock.", &[]),
        (statuses(&["Let me check.", "**Leeds** is sunny."]), "Let me check.\n\n**Leeds** is sunny.", &[]),
        (statuses(&["Calculating", "42"]), "42", &["Calculating"]),
        (statuses(&["Shipping is free.", "Returns are not."]), "Shipping is free.\n\nReturns are not.", &[]),
        (statuses(&["Get it from Git", "Hub and run it."]), "Get it from GitHub and run it.", &[]),
        (statuses(&["String", "Builder", " is mutable."]), "StringBuilder is mutable.", &[]),
        (
            statuses(&["Let me", "Let me see", "It", "It is▌", "It is ", "It is", "It is 7."]),
            "Let me see\n\nIt is 7.",
            &[],
        ),
        (
            vec![working("It"), working(" is 7."), closing("Processing complete.")],
            "It is 7.",
            &["Processing complete."],
        ),
        (vec![working("It"), working(" is 7."), closing("Ask me more.")], "It is 7.\n\nAsk me more.", &[]),
        (vec![working("It is 7."), tool_call(), closing("Done.")], "It is 7.", &["It is 7.", "Done."]),
        (statuses(&["ha", "ha", "ha"]), "hahaha", &[]),
        (statuses(&["No way. ", "No way. "]), "No way. No way. ", &[]),
        (statuses(&["*", "**", "a"]), "***a", &[]),
        (statuses(&["It is 3.", "14 now"]), "It is 3.14 now", &[]),
        (statuses(&["Hel", "Hello"]), "Hello", &[]),
        (vec![working("Let me check."), tool_call(), working("It is sunny.")], "It is sunny.", &["Let me check."]),
        (vec![working("It is sunny."), tool_call()], "It is sunny.", &["It is sunny."]),
        (vec![working("one moment"), closing("it is 7")], "it is 7", &["one moment"]),
        (vec![working("Hel"), working("lo "), closing("wörld")], "Hello wörld", &[]),
        (vec![working("It is 7."), closing("Task completed")], "It is 7.", &["Task completed"]),
        (vec![working("Yes"), working("Yes"), chunk("a", "Yes", false)], "Yes", &[]),
        (vec![working("One"), working(" sec."), working("Yes"), chunk("a", "Yes\n", false)], "Yes\n", &["One sec."]),
        (vec![chunk("a", "Yes.", false), closing("See the artifact.")], "Yes.", &["See the artifact."]),
    ];
    for (events, answer, notes) in cases {
        let shown = reduce(&in_a_task(events.clone()));
        assert_eq!(
            (shown.answer.as_str(), shown.notes.iter().map(String::as_str).collect::<Vec<_>>().as_slice()),
            (answer, notes),
            "{}",
            json!(events)
        );
    }
}

#[test]
fn artifacts_that_carry_on_the_answer_join_it_and_the_others_stand_beside_it() {
    let chart = || named("chart", json!([{"raw": "AAEC", "mediaType": "image/png"}]));
    let cases: Vec<(Vec<Value>, &str, &[&str])> = vec![
        (
            vec![chunk("a", "Let me check.", false), chunk("b", "It", false), chunk("b", " is.", true)],
            "Let me check.\n\nIt is.",
            &[],
        ),
        (vec![chunk("a", "ha", false), chunk("b", "ha", false), chunk("c", "!", false)], "haha!", &[]),
        (vec![chunk("a", "A b. ", false), chunk("b", "C", false), chunk("a", "Late. ", true)], "A b. Late. C", &[]),
        (vec![chunk("a", "Not guilty", false), chunk("a", "guilty", false)], "guilty", &[]),
        (
            vec![
                chunk("a", "Let me", false),
                chunk("a", " see", true),
                chunk("b", "Let", false),
                chunk("b", "ters", true),
            ],
            "Let me see\n\nLetters",
            &[],
        ),
        (vec![named("partial", "Let me check."), named("final_result", "It is.")], "Let me check.\n\nIt is.", &[]),
        (vec![named("summary", "Yes, it is."), named("log", "Yes")], "Yes, it is.", &["log"]),
        (vec![named("summary", "Yes."), named("log", "Ran it.")], "Yes.", &["log"]),
        (vec![named("log", "Ran it."), named("response", "Yes.")], "Yes.", &["log"]),
        (vec![chart(), named("summary", "Sales rose.")], "Sales rose.", &["chart"]),
        (vec![chart(), working("Sales rose.")], "Sales rose.", &[]),
    ];
    for (events, answer, beside) in cases {
        let shown = reduce(&in_a_task(events.clone()));
        assert_eq!(
            (shown.answer.as_str(), shown.beside.iter().map(String::as_str).collect::<Vec<_>>().as_slice()),
            (answer, beside),
            "{}",
            json!(events)
        );
    }
}

#[test]
fn tool_calls_are_known_in_each_of_their_forms() {
    let marked = json!([{"data": {"name": "lookup"}, "metadata": {"kagent_type": "function_response"}}]);
    for event in [
        working(marked.clone()),
        chunk("a", marked, false),
        chunk("a", json!([{"data": {"tool_results": [{"name": "lookup"}]}}]), false),
        working(json!([{"data": {"type": "tool-result", "name": "lookup"}}])),
        working(json!([{"data": {"tool_call_id": "c", "name": "lookup"}}])),
        working(json!([{"data": {"output": "12"}, "metadata": {"adk_type": "code_execution_result"}}])),
        named("tool_result", "12 teapots"),
        with(working("12 teapots"), json!({"metadata": {"type": "tool_result"}})),
        with(message("12 teapots"), json!({"metadata": {"message_type": "tool_result"}})),
    ] {
        let shown = reduce(&in_a_task([event.clone(), working("Twelve.")]));
        assert_eq!(
            (shown.tools, shown.answer.as_str(), shown.notes.len() + shown.beside.len()),
            (1, "Twelve.", 0),
            "{event}"
        );
    }
}

#[test]
fn a_thought_stays_hidden_when_it_comes_again_unmarked() {
    let marked = json!({"metadata": {"type": "thinking"}});
    let thought = said(SECRET_PLAN);
    let mut later_chunk = chunk("t", SECRET_PLAN, true);
    later_chunk["artifact"]["metadata"] = json!({});
    let stored =
        json!({"history": [thought, said("Hi.")], "artifacts": [{"artifactId": "t", "parts": parts(SECRET_PLAN)}]});
    let shown = reduce(&[
        task("working"),
        with(status("working", thought), marked.clone()),
        with(chunk("t", SECRET_PLAN, false), marked),
        later_chunk,
        with(task("completed"), stored),
    ]);
    assert!(shown.answer == "Hi." && !shown.everything.contains(SECRET_PLAN), "{shown:?}");
}

#[test]
fn pieces_that_a_lost_stream_missed_come_from_the_history_or_the_answer_is_not_complete() {
    let history =
        json!({"history": [with(said("Hi"), json!({"role": "user"})), said("one"), said(" two"), said(" three")]});
    let after_lookup = |snapshot: Value| {
        let events = [task("working"), working("one"), snapshot, working(" four"), completed()];
        reduce_via(events.iter().zip([
            EventOrigin::Send,
            EventOrigin::Send,
            EventOrigin::Lookup,
            EventOrigin::Lookup,
            EventOrigin::Lookup,
        ]))
    };
    let shown = after_lookup(with(task("working"), history));
    assert_eq!((shown.answer.as_str(), shown.outcome), ("one two three four", Some(Outcome::Completed)));
    assert_eq!(after_lookup(task("working")).outcome, Some(Outcome::Incomplete));
}

#[test]
fn reported_tokens_are_counted_once() {
    let step = json!({"metadata": {"adk_usage_metadata": {"promptTokenCount": 10.0, "candidatesTokenCount": 5, "thoughtsTokenCount": 2}}});
    let first = with(working("One."), step.clone());
    let by_step = in_a_task([first.clone(), first, with(working("Two."), step.clone()), with(completed(), step)]);
    assert_eq!(reduce(&by_step).tokens, Tokens { input: 20, output: 14 });

    // The task comes last, after its final status.
    let total = json!({"metadata": {"metrics": {"input_tokens": 20, "output_tokens": 1e30}}});
    let last = with(task("completed"), json!({"history": [with(said("Hi."), total)]}));
    let shown = reduce(&[status("working", Value::Null), message("Hi."), completed(), last]);
    assert_eq!((shown.streamed.as_str(), shown.tokens), ("Hi.", Tokens { input: 20, output: 1_000_000_000 }));
}

#[test]
fn an_answer_past_the_limit_is_refused() {
    let events = in_a_task((0..33).map(|index| chunk("a", "x".repeat(1 << 20), index > 0)));
    let mut reducer = Reducer::new(Earlier::default(), false);
    let mut read = events.into_iter().map(|event| portico::protocol::results::stream_item(event.into()).unwrap());
    assert_eq!(read.find_map(|event| reducer.absorb(event, EventOrigin::Send)), Some(Outcome::TooLarge));
}
