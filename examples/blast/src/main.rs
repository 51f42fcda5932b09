//! A blast of heat that circles through the unit cube: du/dt = D ∇²u + S(x, t) - k u - σ u⁴.
//!
//! This example shows rankscope's Rust hooks on an adaptive mesh in three dimensions. The mesh is made of blocks,
//! and two levels of finer blocks follow the heat. Each block is a patch to rankscope, so the patches change as the
//! run goes on. The result is the same on any number of ranks, and across restarts:
//!
//! ```sh
//! mpirun -n 8 blast --steps 450 --checkpoint state
//! mpirun -n 4 blast --steps 900 --checkpoint state --restart
//! rankscope view rankscope-out --segments all
//! ```

#![forbid(unsafe_code)]

mod block;
mod checkpoint;
mod mesh;

use std::hash::{DefaultHasher, Hash, Hasher};
use std::path::{Path, PathBuf};

use clap::{Parser, value_parser};
use mpi::collective::SystemOperation;
use mpi::topology::SimpleCommunicator;
use mpi::traits::*;

use crate::block::{Block, CELLS, Key, TIME_STEP};
use crate::mesh::{Blocks, Mesh, Plan};

/// The number of steps between rebuilds of the mesh.
const REGRID_EVERY: i64 = 10;

#[derive(Parser)]
struct Arguments {
    /// The number of the last step
    #[arg(long, default_value_t = 1000)]
    steps: i64,
    /// Save the state to this file
    #[arg(long)]
    checkpoint: Option<PathBuf>,
    /// The number of steps between checkpoints
    #[arg(long, default_value_t = 200, value_parser = value_parser!(i64).range(1..))]
    checkpoint_every: i64,
    /// Start from the checkpoint file instead of from step 0
    #[arg(long, requires = "checkpoint")]
    restart: bool,
    /// The number of steps between lines of output
    #[arg(long, default_value_t = 100, value_parser = value_parser!(i64).range(1..))]
    print_every: i64,
}

struct Solver {
    mesh: Mesh,
    /// The blocks that this rank owns.
    blocks: Blocks,
    /// The transfers that fill the ghost cells around each block from its neighbours.
    halo: Plan,
    /// The transfers that copy the means of fine cells to the coarse cells that they cover.
    restriction: Plan,
}

fn main() {
    let arguments = Arguments::parse();
    let universe = mpi::initialize().expect("MPI is initialised only here");
    let world = universe.world();
    let recording = rankscope::init(&world);
    rankscope::metadata("equation", "heat, with a moving source and radiation");

    let (last_step, mut blocks) = match arguments.checkpoint.as_ref().filter(|_| arguments.restart) {
        Some(path) => checkpoint::read(path).unwrap_or_else(|error| abort(&world, path, &error)),
        None => (0, Key::all().filter(|key| key.level == 0).map(|key| (key, Block::cold(key))).collect()),
    };
    let mesh = Mesh::new(blocks.keys().copied().collect(), world.size());
    let own = mesh.cold_blocks(world.rank());
    blocks.retain(|key, _| own.contains_key(key));
    let mut solver = Solver::new(&world, mesh, blocks);

    for step in last_step + 1..=arguments.steps {
        if step % REGRID_EVERY == 0 {
            let _task = rankscope::task("regrid");
            solver = solver.regrid(&world);
        }
        let hottest = solver.advance(&world, step);
        if let Some(path) = arguments.checkpoint.as_ref().filter(|_| step % arguments.checkpoint_every == 0) {
            let _task = rankscope::task("checkpoint");
            if let Some(all) = solver.gather(&world) {
                checkpoint::write(path, step, &all).unwrap_or_else(|error| abort(&world, path, &error));
            }
        }
        rankscope::step_at(step, step as f64 * TIME_STEP);
        if world.rank() == 0 && step % arguments.print_every == 0 {
            println!("step {step} blocks {} hottest {hottest:.6}", solver.mesh.keys().count());
        }
    }
    recording.finalize();

    if let Some(all) = solver.gather(&world) {
        let mut checksum = DefaultHasher::new();
        checkpoint::encode(arguments.steps, &all).hash(&mut checksum);
        println!("checksum {:016x}", checksum.finish());
    }
}

impl Solver {
    /// Plans the transfers for a new mesh, and declares this rank's blocks to rankscope as its patches.
    fn new(world: &SimpleCommunicator, mesh: Mesh, blocks: Blocks) -> Self {
        let patch = |key: &Key| {
            rankscope::Patch::new(key.id(), key.corner(0), key.corner(1), CELLS.pow(3) as u64)
                .level(key.level)
        };
        rankscope::set_patches(&blocks.keys().map(patch).collect::<Vec<_>>());
        Self { halo: mesh.halo(world.rank()), restriction: mesh.restriction(world.rank()), mesh, blocks }
    }

    /// Computes one step, and returns the highest temperature on any rank.
    fn advance(&mut self, world: &SimpleCommunicator, step: i64) -> f64 {
        {
            let _task = rankscope::task("halo");
            self.halo.run(world, &mut self.blocks);
        }
        let (mut own, mut hottest) = (0.0_f64, 0.0);
        for (key, block) in &mut self.blocks {
            {
                let _task = rankscope::patch_task(key.id(), "diffuse");
                block.diffuse();
            }
            let _task = rankscope::patch_task(key.id(), "burn");
            let peak = block.burn(step);
            rankscope::patch_metric(key.id(), "temperature", 300.0 + 1000.0 * peak, "K");
            own = own.max(peak);
        }
        {
            let _task = rankscope::task("restrict");
            self.restriction.run(world, &mut self.blocks);
        }
        world.all_reduce_into(&own, &mut hottest, SystemOperation::max());
        hottest
    }

    /// Builds a mesh that is refined where it is hot now, and moves the cells to their new owners.
    fn regrid(&self, world: &SimpleCommunicator) -> Self {
        // There is one flag for each possible block, and the maximum over the ranks is their union.
        let mut own: Vec<u8> = Key::all().map(|key| u8::from(key.level == 0)).collect();
        for child in self.blocks.values().flat_map(Block::hot_children) {
            std::iter::successors(Some(child), |key| key.parent()).for_each(|key| own[key.id() as usize] = 1);
        }
        let mut wanted = own.clone();
        world.all_reduce_into(&own[..], &mut wanted[..], SystemOperation::max());
        let mesh = Mesh::new(Key::all().filter(|key| wanted[key.id() as usize] > 0).collect(), world.size());
        let blocks = self.mesh.migrate(world, &self.blocks, &mesh);
        Self::new(world, mesh, blocks)
    }

    /// Collects every block on rank 0. All ranks must call it, and the others get `None`.
    fn gather(&self, world: &SimpleCommunicator) -> Option<Blocks> {
        let all = self.mesh.migrate(world, &self.blocks, &Mesh::new(self.mesh.keys().collect(), 1));
        (world.rank() == 0).then_some(all)
    }
}

fn abort(world: &SimpleCommunicator, path: &Path, error: &std::io::Error) -> ! {
    eprintln!("blast: {}: {error}", path.display());
    world.abort(1)
}
