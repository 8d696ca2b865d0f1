//! Usage reports and exports.

mod export;
mod focus;
pub mod period;
pub mod reader;
mod report;
pub mod routes;
