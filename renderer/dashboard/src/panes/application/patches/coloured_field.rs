//! A field together with the scale that colours it. A *field* is a set of blocks: the program's mesh patches,
//! or the ranks of a Cartesian grid.
//!
//! A *scene* is the analysed data that one picture shows. A *rebalancing preview* shows each patch with the
//! owner that the advised load balancing would give it.

use egui::Color32;

use crate::canvas::{Canvas, Fill};
use crate::scale::Scale;
use crate::scene::{Field, Scene};

/// How far a rebalancing preview fades the patches that do not move, from 0 to 1.
const FADED: f32 = 0.6;

/// All that the patch view needs to colour and describe the blocks of a field.
pub(crate) struct ColouredField<'a> {
    pub(crate) scene: &'a Scene,
    pub(crate) field: &'a Field,
    pub(crate) scale: &'a Scale,
    /// The name of the quantity that the colours show.
    pub(crate) caption: &'a str,
    pub(crate) blocks: Blocks,
}

/// What the blocks of a field are.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Blocks {
    Patches,
    /// The cells of a regular grid over the domain.
    Places,
    /// The ranks of a process grid.
    Ranks,
}

impl ColouredField<'_> {
    /// Whether the axes are those of the simulation's domain.
    pub(crate) fn is_in_space(&self) -> bool {
        self.blocks != Blocks::Ranks
    }

    /// The fill of the block with this index. A rebalancing preview fades the patches that do not move.
    pub(crate) fn fill(&self, canvas: &Canvas, index: u32) -> Fill {
        let fill = canvas.value_fill(self.field.blocks[index as usize].value.into(), self.scale);
        let has_moves = self.blocks == Blocks::Patches
            && self.scene.preview.as_ref().is_some_and(|preview| preview.has_moves);
        let faded = |colour: Color32| colour.lerp_to_gamma(canvas.palette.empty, FADED);
        match has_moves && self.former_rank(index).is_none() {
            true => Fill { colour: faded(fill.colour), hatch: faded(fill.hatch) },
            false => fill,
        }
    }

    /// If a rebalancing preview has moved this patch, returns the rank that really owns it.
    pub(crate) fn former_rank(&self, index: u32) -> Option<u32> {
        let info = &self.field.info[index as usize];
        (info.former_slot != info.slot).then(|| self.scene.rank_map.rank(info.former_slot))
    }
}
