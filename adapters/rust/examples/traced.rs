//! Records the spans of the `tracing` crate as tasks, on two threads, with no other annotation.

use std::time::Duration;

use tracing::info_span;
use tracing_subscriber::prelude::*;

fn flux() {
    info_span!("flux").in_scope(|| std::thread::sleep(Duration::from_millis(2)));
}

fn main() {
    tracing_subscriber::registry().with(rankscope::tracing_layer()).init();
    let _whole = info_span!("whole program").entered();
    let start_up = info_span!("start-up").entered();
    let (universe, _) = mpi::initialize_with_threading(mpi::Threading::Funneled).expect("MPI starts once");
    let _recording = rankscope::init(&universe.world());
    drop(start_up);

    for step in 0..5 {
        let _advance = info_span!("advance", step).entered();
        // A rank's tasks are listed by thread from the moment at which a second thread has run one.
        std::thread::spawn(flux).join().expect("the thread does not panic");
        flux();
    }

    // These two spans overlap without nesting.
    let read = info_span!("read").entered();
    let _write = info_span!("write").entered();
    drop(read);
}
