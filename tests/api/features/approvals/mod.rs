//! Tool calls that wait for a decision.

mod exact_arguments;
mod queue;
