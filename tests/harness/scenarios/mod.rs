//! Jobs and checks that more than one test target uses, such as one job at a small size in `mpi` and at a large
//! size in `system`.

mod churn;
mod command;
pub mod linking;
mod paced;
mod python_stacks;
mod random_programs;
mod ring;
mod user_projects;

pub use churn::record_churn;
pub use command::{assert_no_command_shows_a_secret, least_address_space};
pub use paced::{generate_paced, record_paced};
pub use python_stacks::assert_python_is_sampled;
pub use random_programs::assert_random_programs_are_counted;
pub use ring::assert_ring_on_eight_nodes_is_counted;
pub use user_projects::assert_user_projects_record;
