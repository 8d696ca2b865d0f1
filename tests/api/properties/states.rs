//! The state machine, against the design's table.

use portico::model::event::{Event, Logged};
use portico::model::ids::TaskId;
use portico::model::snapshot::Snapshot;
use portico::model::state::State;
use proptest::collection::vec;
use proptest::sample::select;
use serde_json::json;
use uuid::Uuid;

use super::for_all;

/// Working may also follow itself, as a progress update.
const TABLE: [(&str, &str); 8] = [
    ("submitted", "working rejected canceled failed"),
    ("working", "working completed failed canceled rejected input-required auth-required"),
    ("input-required", "working canceled failed"),
    ("auth-required", "working canceled failed"),
    ("completed", ""),
    ("failed", ""),
    ("canceled", ""),
    ("rejected", ""),
];

pub fn names() -> Vec<&'static str> {
    TABLE.map(|(name, _)| name).into()
}

pub fn state(name: &str) -> State {
    serde_json::from_value(json!(name)).unwrap()
}

fn listed(from: &str, to: &str) -> bool {
    TABLE.iter().any(|(name, successors)| *name == from && successors.split(' ').any(|name| name == to))
}

#[test]
fn exactly_the_listed_transitions_are_allowed() {
    for (from, successors) in TABLE {
        for to in names() {
            assert_eq!(state(from).may_become(state(to)), listed(from, to), "{from} to {to}");
        }
        assert_eq!(state(from).is_final(), successors.is_empty(), "{from}");
        assert_eq!(state(from).is_paused(), from.ends_with("-required"), "{from}");
    }
}

#[test]
fn a_task_follows_the_table_over_any_walk() {
    for_all(vec(select(names()), 0..40), |attempts| {
        let (mut task, mut expected) = (Snapshot::empty(TaskId::from_uuid(Uuid::nil()), "context".into()), "submitted");
        for (seq, next) in (1..).zip(attempts) {
            if task.state.may_become(state(next)) {
                let event = Event::status(state(next), None);
                assert_eq!(event.ends_turn(), next != "working");
                task.apply(Logged { seq, event });
            }
            if listed(expected, next) {
                expected = next;
            }
            let on_the_wire = format!("TASK_STATE_{}", expected.to_uppercase().replace('-', "_"));
            assert_eq!(json!(task.task.status.state), on_the_wire);
            assert_eq!(State::of(&task.task.status.state), Some(state(expected)));
        }
    });
}
