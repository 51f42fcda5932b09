//! Spells an exported function's name as a C string, for the macros that both export it and look it up.

/// Turns an identifier into a `&'static CStr` at compile time.
macro_rules! c_name {
    ($name:ident) => {
        const {
            match std::ffi::CStr::from_bytes_with_nul(concat!(stringify!($name), "\0").as_bytes()) {
                Ok(name) => name,
                Err(_) => unreachable!(),
            }
        }
    };
}
pub(crate) use c_name;
