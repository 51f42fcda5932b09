//! Generates the wrappers from `calls.txt`, for the MPI that rsmpi is built against.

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
    let declared = header::prototypes(&String::from_utf8_lossy(&shim.try_expand()?));
    shim.try_compile("rankscope_constants")?;

    let functions = table::functions(&std::fs::read_to_string("calls.txt")?, &declared)?;
    let out = PathBuf::from(std::env::var("OUT_DIR")?);
    Ok(std::fs::write(out.join("wrappers.rs"), emit::wrappers(&functions))?)
}
