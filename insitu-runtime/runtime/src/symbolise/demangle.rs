//! Turns the linker's name for a Rust, C++ or Fortran function into the name in its source.

use cpp_demangle::{DemangleOptions, Symbol};

/// Returns the readable name. A name that cannot be parsed is returned as it is.
pub(crate) fn demangle(name: &str) -> String {
    if let Ok(rust) = rustc_demangle::try_demangle(name) {
        return format!("{rust:#}");
    }
    // Compilers mark their copies and parts of a function as `.isra.0`, `.cold` and the like.
    let name = name.split('.').next().unwrap_or(name);
    if name.starts_with("_Z") {
        let options = DemangleOptions::new().no_params().no_return_type();
        let readable = Symbol::new(name).ok().and_then(|symbol| symbol.demangle_with_options(&options).ok());
        return readable.unwrap_or_else(|| name.into());
    }
    // gfortran's name for a procedure in a module.
    match name.strip_prefix("__").and_then(|name| name.split_once("_MOD_")) {
        Some((module, procedure)) => format!("{module}::{procedure}"),
        None => name.into(),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn names_of_each_language_read_as_in_the_source() {
        for (stored, shown) in [
            ("_ZN9LAMMPS_NS9CommBrick12reverse_commEv", "LAMMPS_NS::CommBrick::reverse_comm"),
            ("_Z4swapIdEvRT_.constprop.0", "swap<double>"),
            ("_ZN5front4halo8exchange17h0123456789abcdefE", "front::halo::exchange"),
            ("__halo_MOD_exchange", "halo::exchange"),
            ("exchange.part.0", "exchange"),
            ("f", "f"),
            ("_Znonsense", "_Znonsense"),
        ] {
            assert_eq!(demangle(stored), shown);
        }
    }
}
