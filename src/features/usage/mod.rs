//! Usage reports and exports.

pub mod period;
pub mod reader;
pub mod report;
