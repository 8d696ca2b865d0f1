//! Money, in integer micro-dollars.

pub(crate) mod accounts;
pub(crate) mod alerts;
pub(crate) mod budgets;
pub(crate) mod funding;
pub mod funds;
pub(crate) mod ledger;
pub(crate) mod ledger_blocks;
pub mod prices;
pub(crate) mod statements;
