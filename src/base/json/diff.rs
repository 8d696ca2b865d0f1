//! What differs between two documents.

use serde::{Deserialize, Serialize};
use serde_json::Value;
use utoipa::ToSchema;

#[derive(Debug, Serialize, Deserialize, ToSchema)]
pub(crate) struct Difference {
    /// A path, such as `runtime.model`. A list is compared whole.
    pub(crate) field: String,
    pub(crate) from: Value,
    pub(crate) to: Value,
}

/// A field that is missing counts as null.
pub(crate) fn differences(before: &Value, after: &Value) -> Vec<Difference> {
    let mut found = Vec::new();
    compare("", before, after, &mut found);
    found
}

fn compare(path: &str, before: &Value, after: &Value, found: &mut Vec<Difference>) {
    if let (Some(old), Some(new)) = (before.as_object(), after.as_object()) {
        for name in new.keys().chain(old.keys().filter(|name| !new.contains_key(*name))) {
            let path = if path.is_empty() { name.clone() } else { format!("{path}.{name}") };
            compare(&path, &before[name], &after[name], found);
        }
    } else if before != after {
        found.push(Difference { field: path.to_owned(), from: before.clone(), to: after.clone() });
    }
}
