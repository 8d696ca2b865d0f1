//! How many runs took how long.
//!
//! It is stored as pairs of big-endian 4-byte integers: milliseconds, and a count. A time can come twice, so two stored
//! histograms are added by joining their bytes, which SQL can do.

use std::collections::BTreeMap;

/// A time keeps this many of its leading bits, which is exact below 32 ms and within about 3% above.
const KEPT_BITS: u32 = 5;

#[derive(Default)]
pub struct Histogram(BTreeMap<u32, i64>);

impl Histogram {
    pub fn add(&mut self, ms: u32, runs: i64) {
        *self.0.entry(rounded(ms)).or_default() += runs;
    }

    pub fn add_stored(&mut self, stored: &[u8]) {
        for [ms, runs] in stored.as_chunks().0.as_chunks().0 {
            self.add(u32::from_be_bytes(*ms), i32::from_be_bytes(*runs).into());
        }
    }

    pub fn to_stored(&self) -> Vec<u8> {
        let pairs = self.0.iter().filter(|(_, runs)| **runs != 0);
        pairs.flat_map(|(ms, runs)| [ms.to_be_bytes(), (*runs as i32).to_be_bytes()]).flatten().collect()
    }

    /// The time that this percentage of the runs took at most. `None` if there were none.
    pub fn percentile(&self, percent: i64) -> Option<u32> {
        let total: i64 = self.0.values().sum();
        let mut seen = 0;
        let reached = self.0.iter().find(|(_, runs)| {
            seen += **runs;
            seen > 0 && seen * 100 >= total * percent
        });
        reached.map(|(ms, _)| *ms)
    }
}

/// The middle of the range that the time is in.
fn rounded(ms: u32) -> u32 {
    match (u32::BITS - ms.leading_zeros()).saturating_sub(KEPT_BITS) {
        0 => ms,
        dropped => (ms >> dropped << dropped) | 1 << (dropped - 1),
    }
}
