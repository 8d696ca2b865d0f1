//! Tasks: admission, pauses, recovery, settlement, delegation and the outbox.

mod access;
mod admission;
mod appends;
mod approval_crashes;
mod channel_revocation;
mod charges;
mod contexts;
mod delegation;
mod erasure;
mod funds;
mod hitl_extension;
mod limits;
mod outbox;
mod pauses;
mod record;
mod recovery;
mod replicas;
mod resends;
mod retention;
mod retries;
mod run_fee;
mod stored_json;
mod tool_fees;
