//! Seeded property tests.

mod addresses;
mod answers;
mod caps;
mod chunks;
mod fronting;
mod ledger;
mod passages;
mod raw_json;
mod readers;
mod reasons;
mod redaction;
mod states;
mod tool_schemas;
mod translation;
mod values;
mod window;
mod workload;

use proptest::strategy::Strategy;
use proptest::test_runner::{Config, RngSeed, TestRunner};

const SEED: u64 = 0x504f_5254_4943_4f00;

/// Tries the same cases on every run, and shrinks the first one that panics.
#[track_caller]
fn for_all<S: Strategy>(cases: S, check: impl Fn(S::Value)) {
    let config = Config { cases: 512, rng_seed: RngSeed::Fixed(SEED), failure_persistence: None, ..Config::default() };
    let outcome = TestRunner::new(config).run(&cases, |case| {
        check(case);
        Ok(())
    });
    if let Err(failure) = outcome {
        panic!("{failure}");
    }
}
