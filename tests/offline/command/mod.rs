//! Tests of the `rankscope` command on stored and generated recordings. They run the command that cargo has
//! built, and need neither MPI nor an installation.

mod arguments;
mod bad_input;
mod comparing;
mod findings;
mod hot_spot;
mod images;
mod limits;
mod page;
mod secrets;
mod standalone;
mod view;
