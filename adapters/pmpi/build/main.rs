//! Generates the MPI wrappers, for the MPI that rsmpi is built against.
//!
//! `table` reads the list of functions in `calls.txt`, `header` reads their prototypes from `mpi.h`, and `emit`
//! writes `wrappers.rs`, which `src/entry_point.rs` includes. The script also detects the ABI, and compiles `src/constants.c`.

mod emit;
mod header;
mod table;

use std::path::PathBuf;

fn main() -> Result<(), Box<dyn std::error::Error>> {
    for file in ["calls.txt", "src/constants.c"] {
        println!("cargo::rerun-if-changed={file}");
    }
    let mpi = build_probe_mpi::probe().map_err(|reasons| format!("no MPI was found: {reasons:?}"))?;
    let mut shim = cc::Build::new();
    shim.file("src/constants.c").includes(&mpi.include_paths).warnings(true).extra_warnings(true);
    let header = String::from_utf8_lossy(&shim.try_expand()?).into_owned();
    let (declared, is_open_mpi) = (header::prototypes(&header), header.contains("ompi_mpi_comm_world"));
    shim.try_compile("rankscope_constants")?;

    let functions = table::functions(&std::fs::read_to_string("calls.txt")?, &declared, is_open_mpi)?;
    let abi = match () {
        () if is_open_mpi => "OpenMpi",
        () if header.contains("struct MPI_ABI_Comm") => "Standard",
        () => "Mpich",
    };
    let out = PathBuf::from(std::env::var("OUT_DIR")?);
    std::fs::write(out.join("abi.rs"), format!("Abi::{abi}"))?;
    Ok(std::fs::write(out.join("wrappers.rs"), emit::wrappers(&functions))?)
}
