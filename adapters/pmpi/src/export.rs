//! Defines an MPI symbol so that its wrapper learns who called it.
//!
//! Rust cannot ask for a return address. So the symbol is two instructions: they copy that address into the
//! first floating-point argument, which no MPI function uses, and jump to the wrapper.

macro_rules! export {
    ($symbol:ident($($word:ident),*) { $($item:item)* } $wrapper:ident.$template:ident::<$unique:ty, _>) => {
        const _: () = {
            $($item)*

            unsafe extern "C-unwind" fn body($($word: Word,)* caller: f64) -> c_int {
                // SAFETY: these are the caller's arguments to this MPI function.
                unsafe { $wrapper.$template::<$unique, _>([$($word),*], caller.to_bits() as Word) }
            }

            // SAFETY: the other registers and the stack reach `body` as they came.
            #[cfg(any(target_arch = "x86_64", target_arch = "aarch64"))]
            #[unsafe(naked)]
            #[unsafe(no_mangle)]
            unsafe extern "C-unwind" fn $symbol($($word: Word),*) -> c_int {
                cfg_select! {
                    target_arch = "x86_64" => std::arch::naked_asm!("movq xmm0, [rsp]", "jmp {}", sym body),
                    _ => std::arch::naked_asm!("fmov d0, x30", "b {}", sym body),
                }
            }

            #[cfg(not(any(target_arch = "x86_64", target_arch = "aarch64")))]
            #[unsafe(no_mangle)]
            unsafe extern "C-unwind" fn $symbol($($word: Word),*) -> c_int {
                // SAFETY: as above.
                unsafe { body($($word,)* 0.0) }
            }
        };
    };
}
pub(crate) use export;
