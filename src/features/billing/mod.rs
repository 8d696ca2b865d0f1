//! Money, in integer micro-dollars.

pub mod accounts;
pub mod alerts;
pub mod funds;
pub mod prices;
