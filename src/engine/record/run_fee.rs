//! When a turn that has failed pays no run fee.

use crate::engine::turn_config::Meter;
use crate::model::event::Event;
use crate::model::failure::Reason;
use crate::model::state::State;

/// It is waived if the turn never reached its model or agent, or failed through Portico's own fault.
pub(super) fn is_waived(ending: &Event, meter: &Meter) -> bool {
    if !matches!(ending.transition(), Some((State::Failed, _))) {
        return false;
    }
    match ending.reason() {
        Some(Reason::InternalError | Reason::Interrupted | Reason::Overloaded) => true,
        // If this run sent nothing, a crash of ours lost track of an earlier run's call. Otherwise the other side did.
        Some(Reason::OutcomeUnknown) => meter.sent_nothing,
        // Tokens show that an earlier run of the turn reached the model.
        _ => meter.sent_nothing && meter.turn().input_tokens == 0,
    }
}
