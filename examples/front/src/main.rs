//! A reaction front that spreads over the unit square: du/dt = D ∇²u + k u (1 - u) (u - a).
//!
//! The reaction is integrated in many small steps where it is under way, so the patches that the front
//! crosses are costly, and their owners keep the other ranks waiting.
//!
//! This example shows rankscope's Rust hooks: patches (the squares of the grid), tasks (named regions of code),
//! metrics and steering. The steering command `rebalance` redistributes the patches by their cost:
//!
//! ```sh
//! mpirun -n 4 front --steps 100000
//! rankscope control rankscope-out do rebalance
//! ```

#![forbid(unsafe_code)]

mod balance;
mod halo;
mod patch;

use std::ops::RangeInclusive;
use std::path::PathBuf;
use std::time::Instant;

use clap::Parser;
use mpi::collective::SystemOperation;
use mpi::topology::SimpleCommunicator;
use mpi::traits::*;

use crate::halo::Layout;
use crate::patch::{CELLS, Patch, TIME_STEP};

/// The values that `--rebalance-every` and the steering variable of that name may take.
const REBALANCE_EVERY: RangeInclusive<i64> = 0..=1000;

#[derive(Parser)]
struct Arguments {
    /// The number of steps to run
    #[arg(long, default_value_t = 2000)]
    steps: i64,
    /// Stop after this many seconds of wall time
    #[arg(long)]
    seconds: Option<f64>,
    /// Stop once this file exists
    #[arg(long)]
    stop_file: Option<PathBuf>,
    /// The number of steps between lines of output, which give the burnt share of the domain
    #[arg(long, default_value_t = 500, value_parser = clap::value_parser!(i64).range(1..))]
    print_every: i64,
    /// The number of steps between rebalancings, or 0 to rebalance only on command. Steering can change it
    #[arg(long, default_value_t = 0, value_parser = clap::value_parser!(i64).range(REBALANCE_EVERY))]
    rebalance_every: i64,
}

fn main() {
    let mut arguments = Arguments::parse();
    let universe = mpi::initialize().expect("MPI is initialised only here");
    let world = universe.world();
    let recording = rankscope::init(&world);

    let mut layout = Layout::new(world.size());
    let mut patches: Vec<Patch> = layout.owned_by(world.rank()).map(Patch::ignited).collect();
    declare_patches(&patches);
    rankscope::metadata("equation", "bistable reaction-diffusion");

    let [diffuse, react] = ["diffuse", "react"].map(rankscope::TaskHandle::new);
    let started = Instant::now();
    for step in 1..=arguments.steps {
        {
            let _task = rankscope::task("halo");
            layout.exchange(&world, &mut patches);
        }
        let mut burnt_cells = 0;
        for patch in &mut patches {
            {
                let _task = diffuse.begin_on(patch.id);
                patch.diffuse();
            }
            let _task = react.begin_on(patch.id);
            let (reacting, burnt) = patch.react();
            rankscope::patch_metric(patch.id, "reacting cells", reacting as f64, "cells");
            burnt_cells += burnt;
        }
        // The ranks may disagree on when to stop, so they vote, and one vote stops them all.
        let wants_to_stop = arguments.seconds.is_some_and(|limit| started.elapsed().as_secs_f64() > limit)
            || arguments.stop_file.as_ref().is_some_and(|file| file.exists());
        let [burnt_cells, stop_votes] = sum(&world, [burnt_cells, wants_to_stop.into()]);
        rankscope::step_at(step, step as f64 * TIME_STEP);

        if world.rank() == 0 && step % arguments.print_every == 0 {
            println!("step {step} burnt {:.6}", burnt_cells as f64 / patch::ALL_CELLS as f64);
        }

        rankscope::steer();
        let every = &mut arguments.rebalance_every;
        rankscope::steer_integer("rebalance every", every, REBALANCE_EVERY);
        if rankscope::steer_command("rebalance") || (*every > 0 && step % *every == 0) {
            let _task = rankscope::task("rebalance");
            balance::rebalance(&world, &mut layout, &mut patches);
            declare_patches(&patches);
        }
        if rankscope::steer_command("stop") || stop_votes > 0 {
            break;
        }
    }
    recording.finalize();

    // The checksum is summed over the ranks in two 32-bit halves, so that no sum overflows.
    let checksum = patches.iter().map(Patch::checksum).fold(0, u64::wrapping_add);
    let [high, low] = sum(&world, [checksum >> 32, checksum & 0xffff_ffff]);
    if world.rank() == 0 {
        println!("checksum {:016x}", (high << 32).wrapping_add(low));
    }
}

/// Tells rankscope which patches this rank owns now.
fn declare_patches(patches: &[Patch]) {
    let describe = |patch: &Patch| {
        rankscope::Patch::new(patch.id, patch.corner(0), patch.corner(1), (CELLS * CELLS) as u64)
    };
    rankscope::set_patches(&patches.iter().map(describe).collect::<Vec<_>>());
}

/// Sums two integers over all ranks. Unlike floats, integers give the same sum on any number of ranks.
fn sum(world: &SimpleCommunicator, own: [u64; 2]) -> [u64; 2] {
    let mut all = [0; 2];
    world.all_reduce_into(&own[..], &mut all[..], SystemOperation::sum());
    all
}
