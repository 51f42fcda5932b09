//! Links the unwinder statically, by giving the linker a `libgcc_s.so` that is a script naming the static archives.
//!
//! The loader takes a preloaded library's dependencies before the program's indirect ones. A dependency on the real
//! `libgcc_s.so` could therefore replace a newer one that the program brings.

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let folder = std::env::var("OUT_DIR")?;
    std::fs::write(format!("{folder}/libgcc_s.so"), "INPUT(-lgcc_eh -lgcc)\n")?;
    println!("cargo::rustc-link-search=native={folder}");
    println!("cargo::rerun-if-changed=build.rs");
    Ok(())
}
