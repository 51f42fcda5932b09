//! Uses every steering hook: three variables and two commands that can be changed or issued while it runs.
//!
//! It runs until `rankscope control rankscope-out do stop`.

use std::time::Duration;

fn main() {
    let universe = mpi::initialize().expect("MPI is initialised only here");
    let _recording = rankscope::init(&universe.world());
    let (mut count, mut rate, mut loud) = (3, 0.5, false);
    for step in 1_u64.. {
        std::thread::sleep(Duration::from_millis(1));
        rankscope::step();
        rankscope::steer();
        rankscope::steer_integer("count", &mut count, -5..=100);
        rankscope::steer_real("heating rate", &mut rate, 0.0..=2.0);
        rankscope::steer_flag("loud", &mut loud);
        if rankscope::steer_command("show") {
            println!("step {step}: {count} {rate:.2} {}", u8::from(loud));
        }
        if rankscope::steer_command("stop") {
            break;
        }
    }
}
