//! A patch as the application passes it to the hooks: one box of the simulation's domain that a rank owns.

/// Takes the place of a patch ID when a hook is about the whole rank.
///
/// cbindgen:ignore
pub const NO_PATCH: u64 = u64::MAX;

/// A box of the simulation's domain, in physical coordinates.
// The layout is that of `rankscope_patch` in C.
#[repr(C)]
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Patch {
    /// Stays the same when the patch moves or changes owner.
    pub(crate) id: u64,
    /// Time that was not measured on a patch is shared out by this.
    pub(crate) cells: u64,
    /// Of refinement, from 0. Higher levels are drawn over lower ones.
    pub level: u32,
    /// 1, 2 or 3.
    pub(crate) dimensions: u32,
    pub(crate) lower: [f64; 3],
    pub(crate) upper: [f64; 3],
}

impl Patch {
    /// A box of one, two or three dimensions, on level 0. It keeps its `id` when it moves or changes
    /// owner. Time that was not measured on a patch is shared out by `cells`.
    pub fn new<const N: usize>(id: u64, lower: [f64; N], upper: [f64; N], cells: u64) -> Self {
        const { assert!(1 <= N && N <= 3, "a patch has one, two or three dimensions") };
        let padded = |corner: [f64; N]| std::array::from_fn(|axis| corner.get(axis).copied().unwrap_or(0.0));
        Self { id, cells, level: 0, dimensions: N as u32, lower: padded(lower), upper: padded(upper) }
    }

    /// Puts it on a level of refinement. Higher levels are drawn over lower ones.
    #[must_use]
    pub fn level(self, level: u32) -> Self {
        Self { level, ..self }
    }
}
