//! The table of failure reasons, against its page and against what is stored.

use std::collections::BTreeSet;

use portico::base::error::{Code, Error};
use portico::model::event::Event;
use portico::model::failure::{Failure, Reason};
use portico::model::state::State;

#[test]
fn the_docs_have_one_whole_row_for_each_reason_and_no_other() {
    let page = include_str!("../../../docs/failure-reasons.md");
    let mut documented = Vec::new();
    for row in page.lines().filter(|line| line.starts_with("| `")) {
        let cells: Vec<&str> = row.trim_matches('|').split('|').map(str::trim).collect();
        assert!(cells.len() == 5 && !cells.contains(&""), "{row}");
        documented.push(cells[0].trim_matches('`'));
    }
    let known: Vec<&str> = Reason::KNOWN.iter().map(Reason::name).collect();
    assert_eq!(documented, known);
}

#[test]
fn the_console_knows_each_reason_that_a_task_can_end_with() {
    let source = include_str!("../../../admin-ui/src/pages/activity/reasons.ts");
    let listed = source.lines().filter_map(|line| line.strip_prefix("  '")?.strip_suffix("',"));
    // An outage ends no task.
    let endings = Reason::KNOWN.iter().map(Reason::name).filter(|name| *name != "UNAVAILABLE");
    assert_eq!(BTreeSet::from_iter(listed), endings.collect());
}

#[test]
fn every_reason_comes_back_from_storage_as_it_went_in() {
    for reason in Reason::KNOWN.iter().cloned().chain([Reason::named("FROM_A_NEWER_VERSION")]) {
        let stored = serde_json::to_string(&Event::ended(State::Failed, &Failure::new(reason.clone(), "No."))).unwrap();
        assert!(stored.contains(&format!(r#""portico/reason":"{reason}""#)), "{stored}");
        let loaded: Event = serde_json::from_str(&stored).unwrap();
        assert_eq!(loaded.reason(), Some(reason));
    }
}

#[test]
fn an_error_that_stops_a_run_keeps_the_name_of_its_code() {
    let failure = |code| Failure::from(Error::new(code, "No."));
    assert_eq!(failure(Code::InsufficientFunds).reason, Reason::InsufficientFunds);
    assert_eq!(failure(Code::BudgetSpent).reason, Reason::BudgetSpent);
    assert_eq!(failure(Code::InvalidParams).reason, Reason::InvalidParams);
    assert_eq!(failure(Code::AddressRefused).reason, Reason::AddressRefused);
    assert_eq!(failure(Code::NotFound).reason, Reason::NotFound);
    assert_eq!(failure(Code::Internal).reason, Reason::InternalError);
    assert_eq!(failure(Code::Conflict).reason.name(), "CONFLICT");
    assert!(failure(Code::Unavailable).is_outage());
    assert!(!failure(Code::Internal).is_outage());
}
