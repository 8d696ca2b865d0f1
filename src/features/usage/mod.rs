//! Usage reports and exports.

pub(crate) mod groups;
pub(crate) mod period;
pub(crate) mod reader;
pub(crate) mod report;
