//! A duration in settings, written like `30m`.

use std::time::Duration;

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

const MAX_SECONDS: u64 = 10 * 365 * 24 * 3600;

/// A length of time in whole seconds, such as `90s`, `30m`, `72h` or `7d`. `0` means no limit.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(try_from = "serde_json::Value", into = "String")]
// Generated clients know it by this name.
#[schema(as = Span, value_type = String, example = "30m")]
pub struct TimeLimit(u64);

impl TimeLimit {
    pub const fn seconds(seconds: u64) -> Self {
        Self(seconds)
    }

    pub(crate) fn as_seconds(self) -> u64 {
        self.0
    }

    /// "No limit" is ten years, so that every deadline is a real time.
    pub(crate) fn as_limit(self) -> Duration {
        Duration::from_secs(if self.0 == 0 { MAX_SECONDS } else { self.0 })
    }
}

impl TryFrom<serde_json::Value> for TimeLimit {
    type Error = String;

    fn try_from(value: serde_json::Value) -> Result<Self, String> {
        if value == 0 {
            return Ok(Self(0));
        }
        // The library reads `M` as months, and people write it for minutes.
        let mut units = value.as_str().unwrap_or_default().split(|letter: char| !letter.is_alphabetic());
        if units.any(|unit| unit == "M") {
            return Err(format!("{value} could mean minutes or months; write \"m\" for minutes, or give it in days"));
        }
        let duration = value
            .as_str()
            .and_then(|text| humantime::parse_duration(text.trim()).ok())
            .ok_or_else(|| format!("{value} is not a duration; write it like \"90s\", \"30m\", \"72h\" or \"7d\""))?;
        if duration.subsec_nanos() != 0 || duration.as_secs() > MAX_SECONDS {
            return Err(format!("{value} must be whole seconds, and at most ten years"));
        }
        Ok(Self(duration.as_secs()))
    }
}

impl std::fmt::Display for TimeLimit {
    fn fmt(&self, formatter: &mut std::fmt::Formatter) -> std::fmt::Result {
        match self.0 {
            0 => formatter.write_str("0s"),
            seconds if seconds % 86_400 == 0 && seconds >= 7 * 86_400 => write!(formatter, "{}d", seconds / 86_400),
            seconds if seconds % 3600 == 0 => write!(formatter, "{}h", seconds / 3600),
            seconds if seconds % 60 == 0 => write!(formatter, "{}m", seconds / 60),
            seconds => write!(formatter, "{seconds}s"),
        }
    }
}

impl From<TimeLimit> for String {
    fn from(limit: TimeLimit) -> Self {
        limit.to_string()
    }
}
