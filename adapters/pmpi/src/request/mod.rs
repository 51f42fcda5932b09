//! Follows requests and matched messages, whose traffic is counted later than the call that creates them.
//!
//! `table` stores them between calls. `receive` counts what has arrived, from a status. `completion` handles
//! `MPI_Wait`, `MPI_Test` and their variants, and `failed_receive` covers one special case of `MPI_Waitall`.

pub(crate) mod completion;
pub(crate) mod failed_receive;
pub(crate) mod receive;
pub(crate) mod table;
