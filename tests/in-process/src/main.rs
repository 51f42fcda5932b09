//! An rsmpi program that uses every hook, and renders on a thread of its rank 0.
//!
//! It takes the number of steps. It then goes on stepping for as long as a file named `hold` exists in the
//! current folder, and lets its `Universe` go before its recording.

use std::path::Path;
use std::time::Duration;

use mpi::collective::SystemOperation;
use mpi::traits::*;
use rankscope::{Patch, Settings};

fn main() {
    let steps: i64 =
        std::env::args().nth(1).and_then(|steps| steps.parse().ok()).expect("the number of steps");
    let universe = mpi::initialize().unwrap();
    let world = universe.world();
    let (rank, size) = (world.rank(), world.size());

    rankscope::render_in_process();
    let recording = Settings::new().output("from-code").snapshot_size(1280, 720).init(&world);
    rankscope::metadata("case", "every hook");

    let id = rank as u64;
    for step in 1.. {
        // The patch moves on every step.
        let left = f64::from(rank) + step as f64 / 1000.0;
        rankscope::set_patches(&[Patch::new(id, [left, 0.0], [left + 1.0, 1.0], 100).level(1)]);
        {
            let _outer = rankscope::patch_task(id, "outer");
            let _inner = rankscope::task("inner");
            std::thread::sleep(Duration::from_millis(5));
            rankscope::duration("kernel", Duration::from_millis(250));
        }
        rankscope::metric("energy", step as f64, "J");
        rankscope::patch_metric(id, "particles", f64::from(rank), "");

        let mut token = 0_u64;
        let (next, previous) =
            (world.process_at_rank((rank + 1) % size), world.process_at_rank((rank + size - 1) % size));
        mpi::point_to_point::send_receive_into(&id, &next, &mut token, &previous);
        let mut held = 0;
        world.all_reduce_into(&i32::from(Path::new("hold").exists()), &mut held, SystemOperation::max());

        rankscope::step_at(1000 + step, step as f64 / 4.0);
        if step == 10 {
            rankscope::snapshot("ten/../ignition");
        }
        if step >= steps && held == 0 {
            break;
        }
    }
    drop(universe);
    rankscope::step();
    drop(recording);
}
