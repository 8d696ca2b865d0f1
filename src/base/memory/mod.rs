//! One budget for the memory that requests, runs and replies hold. Whatever is about to read something large asks first,
//! for the bytes times the copies that are made of them on their way through.

mod budget;
mod scope;
mod trim;

pub use self::budget::Budget;
pub use self::scope::{
    Carried, Held, Scope, be_patient, charge_to, is_anonymous, keep_at_least, overloaded, run_is_shed,
};
pub(crate) use self::trim::{trim_now, trim_regularly};

/// A request's body: as it came, as a message, in its commit and in the reply.
pub(crate) const BODY_COPIES: usize = 6;
/// What a run is given or emits: in its task, in its commit and in its conversation.
pub(crate) const RUN_COPIES: usize = 5;
/// What an upstream is sending. It covers the run's own copies too, since nothing can refuse those.
pub(super) const UPSTREAM_COPIES: usize = 8;
/// Stored rows: as read, as a task and as a reply or a prompt.
pub(crate) const STORED_COPIES: usize = 4;
/// A run's own buffers and state, and a connection's.
pub(crate) const BASE_BYTES: usize = 24 << 10;

/// A reply goes to its connection in pieces of this, so that what nobody reads stays where it is counted.
pub(crate) const REPLY_PIECE_BYTES: usize = 64 << 10;
