//! Gives an HTML page the tooltips of a field's visible blocks, and the outline of each rank's.
//!
//! A *field* is a set of blocks (mesh patches, or the ranks of a grid), and an *image* is one flat view of it. A *slot*
//! is a rank's index when ranks are sorted by switch and node.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use egui::{Pos2, Rect};

use super::coloured_field::ColouredField;
use crate::canvas::{Canvas, MIN_CELL};
use crate::layout::outline;
use crate::page_areas::Area;
use crate::panes::application::field_image::{FieldImage, ImagePlane, grain};
use crate::panes::application::ortho_camera::OrthoCamera;
use crate::scene::Field;

/// An image with more rectangles than this has the tooltips of their ranks, and those of only its highest blocks.
const MAX_TOOLTIPS: usize = 600;
const HIGHEST_BLOCKS: usize = 100;

/// Adds the areas with tooltips. `tooltip` gives that of the block with an index.
pub(super) fn add_hover_areas(
    canvas: &mut Canvas,
    coloured: &ColouredField,
    images: &[FieldImage],
    tooltip: impl Fn(u32) -> String,
) {
    let (field, clip) = (coloured.field, canvas.clip());
    let slot = |&(_, index): &(Rect, u32)| field.info[index as usize].slot;
    for FieldImage { transform, plane, rects, is_binned } in images {
        let mut add = |rects: &[(Rect, u32)], tooltip| {
            let parts = rects.iter().map(|(rect, _)| transform.corners(*rect).into()).collect();
            canvas.add_page_area(Area {
                parts,
                clip,
                slots: vec![slot(&rects[0])],
                tooltip,
                is_outlined: false,
            });
        };
        let mut rects = rects.clone();
        if rects.len() > MAX_TOOLTIPS {
            // Whole blocks of a see-through view overlap, so their order must stay.
            if *is_binned || !matches!(plane, ImagePlane::Through(_)) {
                rects.sort_by_key(|rect| (field.blocks[rect.1 as usize].level, slot(rect)));
            }
            for own in rects.chunk_by(|a, b| slot(a) == slot(b)) {
                add(own, coloured.scene.rank_tooltip(slot(&own[0])));
            }
            // No block lies in front of one on the finest level.
            rects.retain(|&(_, index)| *is_binned || field.blocks[index as usize].level == field.levels[1]);
            rects.sort_by_key(|&(_, index)| Reverse(field.blocks[index as usize].sort_key()));
            rects.truncate(HIGHEST_BLOCKS);
            rects.reverse();
        }
        rects.iter().for_each(|&rect| add(&[rect], tooltip(rect.1)));
    }
}

/// Adds an outline around the visible blocks of each rank. `camera` is given for a 3-D field.
pub(super) fn add_outlines(
    canvas: &mut Canvas,
    field: &Field,
    images: &[FieldImage],
    camera: Option<&OrthoCamera>,
) {
    let mut lines: BTreeMap<u32, Vec<[Pos2; 2]>> = BTreeMap::new();
    for FieldImage { transform, plane, rects, is_binned } in images {
        let slot = |&(_, index): &(Rect, u32)| field.info[index as usize].slot;
        let block = |&(_, index): &(Rect, u32)| &field.blocks[index as usize];
        let mut rects = rects.clone();
        rects.sort_by_key(slot);
        for own in rects.chunk_by(|a, b| slot(a) == slot(b)) {
            let lines = lines.entry(slot(&own[0])).or_default();
            if let (ImagePlane::Through(_), false, Some(camera)) = (plane, is_binned, camera) {
                lines.extend(camera.wireframe(&Vec::from_iter(own.iter().map(block))));
            } else {
                let by_level =
                    own.iter().map(|rect| (if *is_binned { 0 } else { block(rect).level }, rect.0));
                let edges = outline::around(by_level, grain(transform.span(MIN_CELL * canvas.pixel)));
                lines.extend(edges.into_iter().map(|ends| ends.map(|end| transform.to_screen(end))));
            }
        }
    }
    for (slot, lines) in lines {
        let (parts, clip) = (lines.into_iter().map(Vec::from).collect(), canvas.clip().expand(1.0));
        canvas.add_page_area(Area {
            parts,
            clip,
            slots: vec![slot],
            tooltip: String::new(),
            is_outlined: true,
        });
    }
}
