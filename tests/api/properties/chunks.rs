//! Folding a task's log gives the answer that was streamed.

use portico::model::event::{Event, Logged};
use portico::model::ids::TaskId;
use portico::model::snapshot::{Snapshot, append_parts};
use portico::model::state::State;
use portico::protocol::{Part, StreamResponse};
use proptest::collection::vec;
use proptest::prelude::*;
use uuid::Uuid;

use super::{for_all, values};

fn fold(events: impl IntoIterator<Item = Event>) -> Snapshot {
    Snapshot::empty(TaskId::from_uuid(Uuid::nil()), "context".into())
        .with((1..).zip(events).map(|(seq, event)| Logged { seq, event }))
}

fn chunk() -> impl Strategy<Value = Vec<Part>> {
    vec(prop_oneof![3 => values::text().prop_map(Part::text), 1 => values::part()], 1..3)
}

/// What parts say, however their plain text is divided: one part for each character.
fn spelled_out(parts: &[Part]) -> Vec<Part> {
    let spell = |part: &Part| match part.as_text().filter(|text| *part == Part::text(*text)) {
        Some(text) => text.chars().map(Part::text).collect(),
        None => vec![part.clone()],
    };
    parts.iter().flat_map(spell).collect()
}

#[test]
fn streamed_text_becomes_one_part_with_every_character() {
    for_all(vec(values::text(), 1..12), |pieces| {
        let task = fold(pieces.iter().map(|piece| Event::answer(vec![Part::text(piece)], true, false)));
        assert_eq!(task.answer(), [Part::text(pieces.concat())]);
    });
}

#[test]
fn the_answer_is_every_chunk_since_the_last_replacement() {
    for_all(vec((chunk(), prop::bool::weighted(0.8)), 1..8), |chunks| {
        let task = fold(chunks.iter().map(|(parts, append)| Event::answer(parts.clone(), *append, false)));
        let kept = &chunks[chunks.iter().rposition(|(_, append)| !append).unwrap_or(0)..];
        let expected: Vec<Part> = kept.iter().flat_map(|(parts, _)| spelled_out(parts)).collect();
        assert_eq!(spelled_out(task.answer()), expected);
        assert_eq!(task.task.artifacts.unwrap().len(), 1);
    });
}

#[test]
fn merging_chunks_before_a_commit_does_not_change_the_answer() {
    for_all(vec(vec(chunk(), 1..4), 1..4), |commits| {
        let merge = |chunks: &Vec<Vec<Part>>| {
            let mut merged = Vec::new();
            chunks.iter().for_each(|chunk| append_parts(&mut merged, chunk.clone()));
            merged
        };
        let append = |parts| Event::answer(parts, true, false);
        let one_by_one = fold(commits.concat().into_iter().map(append));
        assert_eq!(fold(commits.iter().map(merge).map(append)).answer(), one_by_one.answer());
    });
}

#[test]
fn a_subscriber_is_told_each_chunk_as_it_was_logged() {
    for_all((chunk(), any::<[bool; 2]>()), |(parts, [append, last])| {
        let Some(StreamResponse::ArtifactUpdate(update)) =
            fold([]).announce(Event::answer(parts.clone(), append, last))
        else {
            panic!("not an artifact update");
        };
        assert_eq!((update.artifact.parts, update.append, update.last_chunk), (parts, Some(append), Some(last)));
    });
}

#[test]
fn a_stored_event_reads_back_exactly_and_holds_no_nul() {
    for_all(values::message(), |message| {
        for event in [Event::answer(message.parts.clone(), true, true), Event::status(State::Working, Some(message))] {
            let stored = portico::base::json::text(&event);
            assert!(!stored.contains('\0'), "Postgres text cannot hold it");
            assert_eq!(serde_json::from_str::<Event>(&stored).unwrap(), event);
        }
    });
}
