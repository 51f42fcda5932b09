//! Properties of frames, runs and recordings, on generated (synthetic) data.

mod generate;
mod merging;
mod stream;

use proptest::test_runner::{Config, RngSeed};

fn seeded() -> Config {
    Config { cases: 96, rng_seed: RngSeed::Fixed(2026), failure_persistence: None, ..Config::default() }
}
