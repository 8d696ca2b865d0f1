//! Money, in integer micro-dollars.

pub mod accounts;
pub mod alerts;
pub mod funding;
pub mod funds;
pub mod prices;
pub mod statements;
