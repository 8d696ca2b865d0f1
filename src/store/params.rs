//! The values of a statement whose text is put together from parts.
//!
//! Such a statement has only the conditions that it needs. With `$1 IS NULL OR ...` for the rest, a prepared plan could
//! not choose its index by them.

use sea_orm::{Statement, Value};

use super::sql;

#[derive(Clone, Default)]
pub(crate) struct Params(Vec<Value>);

impl Params {
    /// Gives the value's placeholder.
    pub(crate) fn add(&mut self, value: impl Into<Value>) -> String {
        self.0.push(value.into());
        format!("${}", self.0.len())
    }

    /// ` AND column = value`, or nothing if there is no value.
    pub(crate) fn and_equals(&mut self, column: &str, value: Option<impl Into<Value>>) -> String {
        value.map(|value| format!(" AND {column} = {}", self.add(value))).unwrap_or_default()
    }

    pub(crate) fn statement(self, text: &str) -> Statement {
        sql(text, self.0)
    }
}
