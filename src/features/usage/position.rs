//! Where a page of a usage report starts. It travels as the page's cursor.

use std::fmt;
use std::str::FromStr;

use base64::Engine;
use base64::prelude::BASE64_URL_SAFE_NO_PAD;

use crate::model::end_user;

/// End users are too many to count past, so a report that is grouped by them goes on from a name.
#[derive(Default)]
pub(crate) struct Position {
    pub(super) end_user: Option<String>,
    /// How many rows to leave out, from that user's first or else from the report's.
    pub(super) skipped: u32,
}

impl Position {
    /// The position after a page that began at this one, given the end user of each of its rows.
    pub(crate) fn after<'a>(mut self, end_users: impl Iterator<Item = Option<&'a str>>) -> Self {
        for end_user in end_users {
            if end_user != self.end_user.as_deref() {
                self = Self { end_user: end_user.map(String::from), skipped: 0 };
            }
            self.skipped = self.skipped.saturating_add(1);
        }
        self
    }
}

impl fmt::Display for Position {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        match &self.end_user {
            Some(name) => write!(formatter, "{}.{}", self.skipped, BASE64_URL_SAFE_NO_PAD.encode(name)),
            None => write!(formatter, "{}", self.skipped),
        }
    }
}

impl FromStr for Position {
    type Err = anyhow::Error;

    fn from_str(cursor: &str) -> anyhow::Result<Self> {
        let Some((skipped, encoded)) = cursor.split_once('.') else {
            return Ok(Self { end_user: None, skipped: cursor.parse()? });
        };
        let name = String::from_utf8(BASE64_URL_SAFE_NO_PAD.decode(encoded)?)?;
        anyhow::ensure!(end_user::check("cursor", &name).is_ok(), "not an end user's name");
        Ok(Self { end_user: Some(name), skipped: skipped.parse()? })
    }
}
