//! How many runs there were, how many failed or were refused, and how long they took.
//!
//! Each commit adds a [`tally`] of the runs that it settles, and [`totals`] adds those up by hour, day and week.
//! [`refusals`] are counted in memory, and a [`report`] reads all three.

pub mod histogram;
pub(crate) mod refusals;
pub(crate) mod report;
pub(crate) mod tally;
pub(crate) mod totals;
