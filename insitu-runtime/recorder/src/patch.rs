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
    /// The ID, which stays the same when the patch moves or changes owner.
    pub(crate) id: u64,
    /// The number of cells. Time that was not measured on a patch is divided in proportion to it.
    pub(crate) cells: u64,
    /// The level of refinement, from 0. Higher levels are drawn over lower ones.
    pub(crate) level: u32,
    /// The number of dimensions: 1, 2 or 3.
    pub(crate) dimensions: u32,
    pub(crate) lower: [f64; 3],
    pub(crate) upper: [f64; 3],
}

impl Patch {
    /// Creates a box of one, two or three dimensions, on level 0. It keeps its `id` when it moves or changes
    /// owner. Time that was not measured on a patch is divided between the patches in proportion to their `cells`.
    pub fn new<const N: usize>(id: u64, lower: [f64; N], upper: [f64; N], cells: u64) -> Self {
        const { assert!(1 <= N && N <= 3, "a patch has one, two or three dimensions") };
        let padded = |corner: [f64; N]| std::array::from_fn(|axis| corner.get(axis).copied().unwrap_or(0.0));
        Self { id, cells, level: 0, dimensions: N as u32, lower: padded(lower), upper: padded(upper) }
    }

    /// Puts the patch on a level of refinement. Higher levels are drawn over lower ones.
    #[must_use]
    pub fn level(self, level: u32) -> Self {
        Self { level, ..self }
    }
}
