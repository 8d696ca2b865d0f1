//! The sliding window, against a model that keeps every admission and counts.

use std::time::{Duration, Instant};

use portico::base::limits::Window;
use proptest::collection::vec;
use proptest::prelude::*;

use super::for_all;

const PERIOD_SECS: u64 = 60;

fn has_room(admitted: &[u64], at: u64, limit: usize) -> bool {
    admitted.iter().filter(|time| at - **time < PERIOD_SECS).count() < limit
}

#[test]
fn it_admits_what_a_full_count_would_and_names_the_shortest_wait() {
    // Whole seconds, so that requests often land exactly on the window's edge. The limit changes as an owner's might.
    let pause = prop_oneof![3 => Just(0), 6 => 1..20u64, 1 => 59..62u64];
    for_all(vec((pause, 1..8usize), 1..100), |requests| {
        let (start, mut window, mut admitted, mut now) = (Instant::now(), Window::default(), Vec::new(), 0);
        for (pause, limit) in requests {
            now += pause;
            let wait = (0..=PERIOD_SECS).find(|wait| has_room(&admitted, now + wait, limit)).unwrap();
            let verdict =
                window.admit(start + Duration::from_secs(now), limit as u32, Duration::from_secs(PERIOD_SECS));
            if wait > 0 {
                assert_eq!(verdict.err(), Some(Duration::from_secs(wait)), "at {now} s");
                continue;
            }
            admitted.push(now);
            let live: Vec<_> = admitted.iter().filter(|time| now - **time < PERIOD_SECS).collect();
            let allowance = verdict.unwrap();
            assert_eq!((allowance.used as usize, allowance.reset.as_secs()), (live.len(), live[0] + PERIOD_SECS - now));
        }
    });
}
