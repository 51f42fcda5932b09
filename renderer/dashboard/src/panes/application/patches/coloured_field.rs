//! What the patch view draws.

use egui::Color32;

use crate::canvas::{Canvas, Fill};
use crate::scale::Scale;
use crate::scene::{Field, Scene};

const FADED: f32 = 0.6;

pub(crate) struct Subject<'a> {
    pub(crate) scene: &'a Scene,
    pub(crate) field: &'a Field,
    pub(crate) scale: &'a Scale,
    pub(crate) caption: &'a str,
    /// If not, they are the ranks of a grid.
    pub(crate) are_patches: bool,
}

impl Subject<'_> {
    /// In a preview, the patches that stay are faded.
    pub(crate) fn fill(&self, canvas: &Canvas, index: u32) -> Fill {
        let fill = canvas.fill(self.field.blocks[index as usize].value.into(), self.scale);
        let has_moves =
            self.are_patches && self.scene.preview.as_ref().is_some_and(|preview| preview.has_moves);
        let faded = |colour: Color32| colour.lerp_to_gamma(canvas.palette.void, FADED);
        match has_moves && self.former_rank(index).is_none() {
            true => Fill { colour: faded(fill.colour), hatch: faded(fill.hatch) },
            false => fill,
        }
    }

    /// The owner that a preview has taken the patch from.
    pub(crate) fn former_rank(&self, index: u32) -> Option<u32> {
        let facts = &self.field.facts[index as usize];
        (facts.former_slot != facts.slot).then(|| self.scene.site.rank(facts.former_slot))
    }
}
