//! Builds one statement, `WITH step AS (...), ...`, from the steps that a batch needs. Postgres sets up every step
//! that a statement has, with or without rows, and for a small batch that is most of the work.

use std::fmt::{self, Write};

use sea_orm::QueryResult;
use sqlx::error::BoxDynError;
use sqlx::postgres::{PgArguments, PgBindIterExt, PgHasArrayType};
use sqlx::{Arguments, Encode, Postgres, Type};

use super::transaction::Transaction;
use crate::base::error::{Error, Result};

/// Values are encoded as they are added, so the rows that they came from can be dropped before it is sent.
#[derive(Default)]
pub struct Compound {
    steps: String,
    arguments: PgArguments,
    /// A value that could not be encoded. It is reported when the statement is run.
    error: Option<BoxDynError>,
}

/// A parameter's placeholder, such as `$3`.
#[derive(Clone, Copy)]
pub struct Param(usize);

impl fmt::Display for Param {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        write!(formatter, "${}", self.0)
    }
}

/// Rows on their way into a statement, as one binary array for each column. The statement's text is then the same
/// for any number of rows, so it is prepared and planned once.
pub struct Table<'a, R> {
    statement: &'a mut Compound,
    rows: &'a [R],
    first_column: Param,
}

impl Compound {
    /// The iterator is `dyn`, so that the encoder is compiled once for each type, and not for each column.
    pub(crate) fn array<'q, T>(&mut self, values: &mut dyn Iterator<Item = T>) -> Param
    where
        T: Encode<'q, Postgres> + Type<Postgres> + PgHasArrayType,
    {
        let param = self.next_param();
        if let Err(error) = self.arguments.add(values.bind_iter()) {
            self.error = Some(error);
        }
        param
    }

    pub fn step(&mut self, name: &str, query: &str) {
        self.open_step(name);
        self.steps.extend([query, ")"]);
    }

    /// Later steps can select from `name`.
    pub fn table<'a, R>(&'a mut self, name: &str, rows: &'a [R]) -> Table<'a, R> {
        self.open_step(name);
        self.steps.push_str("SELECT");
        Table { first_column: self.next_param(), statement: self, rows }
    }

    /// Runs the steps, and gives the rows of `query`. Neither it nor a step can see what another step writes.
    pub async fn query(mut self, txn: &Transaction, query: &str) -> Result<Vec<QueryResult>> {
        if let Some(error) = self.error {
            return Err(Error::internal(error));
        }
        self.steps.extend([" ", query]);
        Ok(txn.query_bound(self.steps, self.arguments).await?)
    }

    pub async fn execute(self, txn: &Transaction) -> Result<()> {
        if !self.steps.is_empty() {
            self.query(txn, "SELECT").await?;
        }
        Ok(())
    }

    fn select_array(&mut self, array: Param, name: &str, is_first: bool) {
        let separator = if is_first { "" } else { "," };
        write!(self.steps, "{separator} unnest({array}) AS {name}").expect("a string takes any text");
    }

    fn next_param(&self) -> Param {
        Param(self.arguments.len() + 1)
    }

    fn open_step(&mut self, name: &str) {
        let separator = if self.steps.is_empty() { "WITH " } else { ", " };
        self.steps.extend([separator, name, " AS ("]);
    }
}

impl<'a, R> Table<'a, R> {
    /// `cell` may borrow from its row, and `None` is NULL.
    pub fn column<T>(self, name: &str, cell: impl Fn(&'a R) -> T) -> Self
    where
        T: Encode<'a, Postgres> + Type<Postgres> + PgHasArrayType,
    {
        let array = self.statement.array(&mut self.rows.iter().map(cell));
        self.statement.select_array(array, name, array.0 == self.first_column.0);
        self
    }

    /// Gives the first column's array. An update that joins the table should also say `key = ANY(that array)`.
    /// A join alone can be planned as a scan of the whole target while that is small, and the plan is kept.
    pub fn end(self) -> Param {
        self.statement.steps.push(')');
        self.first_column
    }
}
