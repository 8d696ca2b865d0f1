//! The time that a report covers.

use chrono::{DateTime, Days, NaiveDate, NaiveTime, SubsecRound, TimeDelta, Utc};

use crate::base::error::{Error, Result};
use crate::base::validate;

/// `from` is included and `to` is not.
#[derive(Clone, Copy)]
pub(crate) struct Period {
    pub(crate) from: DateTime<Utc>,
    pub(crate) to: DateTime<Utc>,
}

pub(crate) fn midnight(day: NaiveDate) -> DateTime<Utc> {
    day.and_time(NaiveTime::MIN).and_utc()
}

impl Period {
    pub(crate) fn read(from: Option<&str>, to: Option<&str>) -> Result<Self> {
        let from = bound("from", from.unwrap_or("0001-01-01"), Days::new(0))?;
        let to = bound("to", to.unwrap_or("9999-12-31"), Days::new(1))?;
        if from > to { Err(Error::invalid("to", "is before `from`")) } else { Ok(Self { from, to }) }
    }

    /// The whole hours, UTC days or weeks within it. With none, an empty period at its end.
    pub(crate) fn whole(self, unit: TimeDelta) -> Self {
        let start_of = |time: DateTime<Utc>| {
            let past = TimeDelta::seconds(time.timestamp().rem_euclid(unit.num_seconds()));
            time.trunc_subsecs(0) - past
        };
        let from = start_of(self.from + unit - TimeDelta::nanoseconds(1));
        let to = start_of(self.to);
        if from < to { Self { from, to } } else { Self { from: self.to, to: self.to } }
    }
}

/// Reads a time or a date. A date stands for the midnight UTC that is `date_offset` after its start.
fn bound(field: &str, text: &str, date_offset: Days) -> Result<DateTime<Utc>> {
    if let Ok(date) = text.parse() {
        return Ok(validate::time(field, midnight(date))? + date_offset);
    }
    let unreadable = |_| Error::invalid(field, "must be a date like 2026-01-31 or a time like 2026-01-31T12:00:00Z");
    // An offset's `+` arrives as a space when it is typed into a URL.
    validate::time(field, text.replace(' ', "+").parse().map_err(unreadable)?)
}
