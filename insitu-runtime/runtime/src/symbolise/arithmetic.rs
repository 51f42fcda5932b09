//! Decodes the instructions at a sampled address, to tell vector arithmetic from scalar.
//!
//! A timer's interrupt lands just after a slow instruction, and seldom on it. So a few instructions are counted from
//! the address on, through jumps and round loops, which tells what the code there is made of.

use iced_x86::{Decoder, DecoderOptions, Mnemonic, OpKind};
use rankscope_model::stack::Arithmetic;

/// No instruction is longer than this.
pub(super) const INSTRUCTION_BYTES: u64 = 15;
const INSTRUCTIONS: usize = 8;
/// The mnemonics of floating-point arithmetic start with these, after AVX's `v`.
const OPERATIONS: &[&str] = &[
    "add", "sub", "mul", "div", "sqrt", "rsqrt", "rcp", "min", "max", "fmadd", "fmsub", "fnmadd", "fnmsub",
    "hadd", "hsub", "dp",
];

/// Counts the arithmetic from the address `at` on. `code_from` returns the bytes from an address on.
pub(super) fn count<'a>(at: u64, code_from: impl Fn(u64) -> Option<&'a [u8]>) -> Arithmetic {
    let mut counts = Arithmetic::default();
    if cfg!(target_arch = "x86_64") {
        let decode = |at| Some(Decoder::with_ip(64, code_from(at)?, at, DecoderOptions::NONE).decode());
        let path = std::iter::successors(decode(at), |last| {
            let target = (last.op0_kind() == OpKind::NearBranch64).then(|| last.near_branch_target());
            match last.mnemonic() {
                Mnemonic::Ret | Mnemonic::INVALID => None,
                Mnemonic::Jmp => decode(target?),
                Mnemonic::Call => decode(last.next_ip()),
                // A branch backwards closes a loop, and so is mostly taken.
                _ => decode(target.filter(|&target| target < last.ip()).unwrap_or(last.next_ip())),
            }
        });
        for mnemonic in path.take(INSTRUCTIONS).map(|instruction| instruction.mnemonic()) {
            let name = format!("{mnemonic:?}").to_lowercase();
            if OPERATIONS
                .iter()
                .any(|operation| name.strip_prefix('v').unwrap_or(&name).starts_with(operation))
            {
                // The suffix has `p` for packed or `s` for scalar, and then the precision.
                counts.vector += u8::from(["ps", "pd", "ph"].iter().any(|suffix| name.ends_with(suffix)));
                counts.scalar += u8::from(["ss", "sd", "sh"].iter().any(|suffix| name.ends_with(suffix)));
            }
        }
    }
    counts
}

#[cfg(all(test, target_arch = "x86_64"))]
mod tests {
    use super::*;

    #[test]
    fn packed_and_scalar_arithmetic_are_counted_up_to_a_return() {
        let (mulsd, vfmadd231pd) = (&[0xf2, 0x0f, 0x59, 0xc1][..], &[0xc4, 0xe2, 0xf5, 0xb8, 0xc2][..]);
        let (movapd, add, ret) = (&[0x66, 0x0f, 0x28, 0xc1][..], &[0x48, 0x01, 0xc8][..], &[0xc3][..]);
        let code = [mulsd, movapd, vfmadd231pd, add, vfmadd231pd, ret, mulsd].concat();
        assert_eq!(count(0, |at| code.get(at as usize..)), Arithmetic { scalar: 1, vector: 2 });
    }

    #[test]
    fn a_sample_at_the_end_of_a_loop_counts_the_loops_arithmetic() {
        // These are mulsd, a jne to it, and ret.
        let code = [0xf2, 0x0f, 0x59, 0xc1, 0x75, 0xfa, 0xc3];
        assert_eq!(count(4, |at| code.get(at as usize..)), Arithmetic { scalar: 4, vector: 0 });
    }
}
