//! Keeps the draw list of a picture, pane by pane, for a page that shows it without egui.

use egui::epaint::ClippedShape;
use egui::{Context, Id, Pos2, RawInput, Rect, Shape, Ui, Vec2};

use crate::canvas::{Cells, Fill};
use crate::page_areas::{Area, Collected, collect};
use crate::theme;

/// The size of a pixel in points, in a PNG of the default size.
const IMAGE_PIXEL: f32 = 0.75;

/// All that is drawn in one pane, in painting order: its cells, and then its shapes.
pub struct PaneDrawing {
    /// The pane's place in the picture.
    pub rect: Rect,
    /// The filled rectangles.
    pub cells: Vec<(Rect, Fill)>,
    /// The text, the lines and the slanted faces.
    pub shapes: Vec<ClippedShape>,
    /// Where areas overlap, the later one is in front.
    pub areas: Vec<Area>,
}

/// Draws pictures for a page. It keeps the fonts from one to the next.
pub struct PageDrawer(Context);

impl Default for PageDrawer {
    fn default() -> Self {
        Self(theme::styled_context())
    }
}

impl PageDrawer {
    /// Runs `draw` on a screen of `size`, and returns the panes in the order of their panels. The least cell is
    /// `coarseness` times as wide as in a PNG.
    pub fn draw(&self, size: Vec2, coarseness: f32, mut draw: impl FnMut(&mut Ui)) -> Vec<PaneDrawing> {
        let mut input =
            RawInput { screen_rect: Some(Rect::from_min_size(Pos2::ZERO, size)), ..RawInput::default() };
        input.viewports.entry(input.viewport_id).or_default().native_pixels_per_point =
            Some(1.0 / IMAGE_PIXEL);
        let mut collected = Collected::default();
        let mut pass = self.0.run_ui(input, |ui| {
            let empty = Collected { coarseness, ..Collected::default() };
            self.0.data_mut(|data| data.insert_temp(Id::NULL, Some(empty)));
            draw(ui);
            collected = collect(&self.0, std::mem::take).unwrap_or_default();
        });
        // The page has text and no pictures of glyphs.
        pass.textures_delta.clear();

        let empty =
            |&rect: &Rect| PaneDrawing { rect, cells: Vec::new(), shapes: Vec::new(), areas: Vec::new() };
        let mut panes = Vec::from_iter(collected.panels.iter().map(empty));
        let pane_at =
            |bounds: Rect| collected.panels.iter().position(|panel| panel.contains(bounds.center()));
        for clipped in pass.shapes {
            if let Shape::Callback(callback) = &clipped.shape {
                for &cell in callback.callback.downcast_ref::<Cells>().into_iter().flat_map(|cells| &cells.0)
                {
                    pane_at(cell.0).into_iter().for_each(|at| panes[at].cells.push(cell));
                }
            } else if let Some(at) =
                pane_at(clipped.shape.visual_bounding_rect().intersect(clipped.clip_rect))
            {
                // The page paints the panel itself, as the pane's background.
                let is_panel = matches!(&clipped.shape, Shape::Rect(shape) if shape.rect == panes[at].rect);
                panes[at].shapes.extend((!is_panel).then_some(clipped));
            }
        }
        for area in collected.areas {
            let visible = Some(area.bounds()).filter(|it| it.intersects(area.clip));
            if let Some(at) = visible.and_then(|bounds| pane_at(bounds.intersect(area.clip))) {
                panes[at].areas.push(area);
            }
        }
        panes
    }
}
