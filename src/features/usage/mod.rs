//! Usage reports and exports.

pub(crate) mod dimensions;
pub(crate) mod groups;
pub(crate) mod period;
pub(crate) mod position;
pub(crate) mod priced_days;
pub(crate) mod reader;
pub(crate) mod report;
pub(crate) mod selection;
pub(crate) mod totals;
