//! A true sliding window: at most `limit` admissions in any period, wherever it starts.

use std::collections::VecDeque;
use std::time::{Duration, Instant};

use super::allowance::Allowance;

/// The times of the admissions in the last period. Refusals are not counted.
#[derive(Default)]
pub struct Window {
    admitted: VecDeque<Instant>,
}

impl Window {
    /// On a refusal, gives the time until a request would be admitted.
    pub fn admit(&mut self, now: Instant, limit: u32, period: Duration) -> Result<Allowance, Duration> {
        while self.admitted.front().is_some_and(|oldest| *oldest + period <= now) {
            self.admitted.pop_front();
        }
        // The limit may have been lowered, so more than one admission may have to leave the window.
        match self.admitted.len().checked_sub(limit as usize).and_then(|index| self.admitted.get(index)) {
            Some(blocking) => Err(*blocking + period - now),
            None => {
                self.admitted.push_back(now);
                Ok(Allowance { limit, used: self.admitted.len() as u32, reset: self.admitted[0] + period - now })
            }
        }
    }
}
