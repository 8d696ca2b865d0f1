//! Builds one statement from the steps that a batch needs. Postgres sets up every step that a statement has, with
//! or without rows, and for a small batch that is most of the work.

use sea_orm::{ConnectionTrait, DatabaseTransaction, Statement, Value};

use crate::base::error::Result;

#[derive(Default)]
pub struct Compound {
    steps: String,
    values: Vec<Value>,
}

/// Rows on their way into a statement, as one binary array for each column.
pub struct Table<'a, R> {
    statement: &'a mut Compound,
    rows: &'a [R],
    first_param: usize,
}

impl Compound {
    /// Gives the value's placeholder.
    pub fn param(&mut self, value: impl Into<Value>) -> String {
        self.values.push(value.into());
        format!("${}", self.values.len())
    }

    pub fn step(&mut self, name: &str, query: &str) {
        self.open_step(name);
        self.steps.extend([query, ")"]);
    }

    /// Later steps can select from `name`.
    pub fn table<'a, R>(&'a mut self, name: &str, rows: &'a [R]) -> Table<'a, R> {
        self.open_step(name);
        self.steps.push_str("SELECT");
        Table { first_param: self.values.len() + 1, statement: self, rows }
    }

    pub fn ending_with(self, query: &str) -> Statement {
        super::sql(&format!("{} {query}", self.steps), self.values)
    }

    pub async fn execute(self, txn: &DatabaseTransaction) -> Result<()> {
        if !self.steps.is_empty() {
            txn.execute_raw(self.ending_with("SELECT")).await?;
        }
        Ok(())
    }

    fn open_step(&mut self, name: &str) {
        let lead = if self.steps.is_empty() { "WITH " } else { ", " };
        self.steps.extend([lead, name, " AS ("]);
    }

    fn add_column(&mut self, is_first: bool, name: &str, array: Value) {
        let (lead, array) = (if is_first { "" } else { "," }, self.param(array));
        self.steps.extend([lead, " unnest(", &array, ") AS ", name]);
    }
}

impl<R> Table<'_, R> {
    /// sea-orm's arrays hold no NULL. Send a blank in its place, and `nullif` it.
    pub fn column<T>(self, name: &str, cell: fn(&R) -> T) -> Self
    where
        Vec<T>: Into<Value>,
    {
        let array = self.rows.iter().map(cell).collect::<Vec<T>>().into();
        self.statement.add_column(self.statement.values.len() < self.first_param, name, array);
        self
    }

    /// Gives the placeholder of the first column's array. An update that names its keys with it is planned by index,
    /// however small the table was then.
    pub fn end(self) -> String {
        self.statement.steps.push(')');
        format!("${}", self.first_param)
    }
}
