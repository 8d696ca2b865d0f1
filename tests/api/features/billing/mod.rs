//! The ledger, statements and alerts. What a turn costs is tested in `engine/`.

mod alerts;
mod ledger;
mod statements;
