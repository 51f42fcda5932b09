//! Property tests of frames, runs and recordings, on generated data.

mod any_table;
mod generate;
mod merging;
mod recording;

use proptest::test_runner::{Config, RngSeed};

/// Returns a configuration with a fixed seed, so that every run tries the same cases.
fn seeded() -> Config {
    Config { cases: 96, rng_seed: RngSeed::Fixed(2026), failure_persistence: None, ..Config::default() }
}
