//! The registers from which a thread's stack is unwound.

/// Their values at one moment.
#[derive(Clone, Copy, Default)]
#[repr(C)]
pub(crate) struct Registers {
    pub instruction: u64,
    pub stack: u64,
    pub frame: u64,
    /// AArch64's link register. It is 0 on x86-64.
    pub link: u64,
}

impl Registers {
    /// Returns the registers of the calling function.
    #[inline(always)]
    pub(crate) fn here() -> Self {
        let (instruction, stack, frame);
        // SAFETY: the assembly only copies registers. Its outputs are named, so that none is the frame pointer.
        let link = unsafe {
            cfg_select! {
                target_arch = "x86_64" => {{
                    std::arch::asm!("lea rax, [rip]", "mov rcx, rsp", "mov rdx, rbp", out("rax") instruction,
                        out("rcx") stack, out("rdx") frame, options(nomem, nostack, preserves_flags));
                    0
                }}
                _ => {{
                    let link;
                    std::arch::asm!("adr x9, .", "mov x10, sp", "mov x11, x29", "mov x12, x30", out("x9") instruction,
                        out("x10") stack, out("x11") frame, out("x12") link, options(nomem, nostack, preserves_flags));
                    link
                }}
            }
        };
        Self { instruction, stack, frame, link }
    }

    /// Returns the registers of the code that a signal has interrupted.
    pub(crate) fn interrupted(context: &libc::mcontext_t) -> Self {
        cfg_select! {
            target_arch = "x86_64" => {
                let [instruction, stack, frame] =
                    [libc::REG_RIP, libc::REG_RSP, libc::REG_RBP].map(|at| context.gregs[at as usize] as u64);
                Self { instruction, stack, frame, link: 0 }
            }
            _ => Self { instruction: context.pc, stack: context.sp, frame: context.regs[29], link: context.regs[30] },
        }
    }
}
