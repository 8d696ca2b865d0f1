//! The labels of a key or an agent, by which usage is charged back.

use std::collections::BTreeMap;

use sea_orm::FromJsonQueryResult;
use serde::{Deserialize, Serialize};

use crate::base::error::{Error, Result};
use crate::base::schema::field_type;
use crate::base::validate::{self, Name};

const MAX_LABELS: usize = 16;
const MAX_NAME_CHARS: usize = 63;
/// What [`check_name`] allows, but for the length.
pub(crate) const NAME_PATTERN: &str = "[A-Za-z0-9_.-]+";

field_type!(pub(crate) LabelMap = {Name; MAX_LABELS});

#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize, FromJsonQueryResult)]
pub struct Labels(BTreeMap<String, String>);

impl Labels {
    pub(crate) fn checked(self) -> Result<Self> {
        validate::count("labels", self.0.len(), MAX_LABELS)?;
        let mut checked = BTreeMap::new();
        for (name, value) in self.0 {
            check_name("labels", &name)?;
            let value = validate::name(&format!("labels.{name}"), &value)?;
            checked.insert(name, value);
        }
        Ok(Self(checked))
    }

    pub(crate) fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// Both sets together. Where both have a name, it keeps its value in `self`.
    pub(crate) fn over(&self, others: &Self) -> Self {
        let mut merged = others.0.clone();
        merged.extend(self.0.clone());
        Self(merged)
    }
}

impl FromIterator<(String, String)> for Labels {
    fn from_iter<I: IntoIterator<Item = (String, String)>>(labels: I) -> Self {
        Self(labels.into_iter().collect())
    }
}

/// A name has no `/`, so it cannot pass for one of Portico's own tags.
pub(crate) fn check_name(field: &str, name: &str) -> Result<()> {
    let is_allowed = |byte: u8| byte.is_ascii_alphanumeric() || b"_.-".contains(&byte);
    if name.is_empty() || name.len() > MAX_NAME_CHARS || !name.bytes().all(is_allowed) {
        let rule = format!("1 to {MAX_NAME_CHARS} ASCII letters, digits, `_`, `.` or `-`");
        return Err(Error::invalid(field, format!("the label name \"{name:.100}\" must be {rule}")));
    }
    Ok(())
}
