//! Money, in integer micro-dollars.

pub(crate) mod accounts;
pub(crate) mod alerts;
pub(crate) mod funding;
pub mod funds;
pub mod prices;
pub(crate) mod statements;
