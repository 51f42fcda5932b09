//! The CPU rasteriser. It paints an egui draw list as the GPU would, for images and windows where the job has
//! no GPU. The list holds triangle meshes (text and lines) and *cells*, the dashboard's filled rectangles.
//!
//! A *pass* is egui's output for one drawing.

use std::collections::HashMap;
use std::ops::Range;

use egui::epaint::{ClippedPrimitive, ImageData, Mesh, Primitive, Vertex};
use egui::{Color32, ColorImage, Context, FullOutput, Pos2, Rect, TextureId, TexturesDelta, Vec2};
use rankscope_dashboard::Cells;

/// Paints draw lists, and keeps egui's textures, such as the font atlas, from one to the next.
#[derive(Default)]
pub(crate) struct Rasteriser(HashMap<TextureId, ColorImage>);

/// The pixel buffer that is being painted, with the current clip rectangle.
struct RenderTarget<'a> {
    pixels: &'a mut [u32],
    width: usize,
    pixels_per_point: f32,
    /// The columns and the rows of pixels that may be painted.
    clip: [Range<usize>; 2],
}

impl Rasteriser {
    /// Applies egui's texture changes. A change with a position replaces part of a texture, and any other
    /// replaces all of it.
    fn update(&mut self, textures: &mut TexturesDelta) {
        for (id, changes) in textures.set.drain() {
            for change in changes {
                let ImageData::Color(image) = change.image;
                let (Some([left, top]), Some(texture)) = (change.pos, self.0.get_mut(&id)) else {
                    self.0.insert(id, (*image).clone());
                    continue;
                };
                let width = texture.width();
                for (old, new) in texture
                    .pixels_mut()
                    .chunks_mut(width)
                    .skip(top)
                    .zip(image.pixels().chunks(image.width().max(1)))
                {
                    old[left..][..new.len()].copy_from_slice(new);
                }
            }
        }
        textures.free.clear();
    }

    /// Draws `pass` into `pixels`, which has `size[1]` rows of `size[0]` values of the form `0x00RRGGBB`.
    pub(crate) fn draw(
        &mut self,
        context: &Context,
        mut pass: FullOutput,
        background: Color32,
        pixels: &mut [u32],
        size: [u32; 2],
    ) {
        self.update(&mut pass.textures_delta);
        let (size, pixels_per_point) = (size.map(|side| side as usize), pass.pixels_per_point);
        let primitives = context.tessellate(pass.shapes, pixels_per_point);
        fill(pixels, rgb(background));
        let mut target = RenderTarget { pixels, width: size[0], pixels_per_point, clip: [0..0, 0..0] };
        for ClippedPrimitive { clip_rect, primitive } in &primitives {
            target.clip = size.map(|side| 0..side);
            target.clip = target.covered(*clip_rect);
            match primitive {
                Primitive::Mesh(mesh) => {
                    let Some(texture) = self.0.get(&mesh.texture_id) else { continue };
                    target.mesh(mesh, texture);
                }
                // egui uses this primitive only for transparent windows.
                Primitive::Clear(_) => {}
                Primitive::Callback(callback) => {
                    let cells =
                        callback.callback.downcast_ref::<Cells>().into_iter().flat_map(|cells| &cells.0);
                    cells.for_each(|&(rect, fill)| target.cell(rect, rgb(fill.colour), rgb(fill.hatch)));
                }
            }
        }
    }
}

/// Packs a colour as `0x00RRGGBB`.
fn rgb(colour: Color32) -> u32 {
    (u32::from(colour.r()) << 16) | (u32::from(colour.g()) << 8) | u32::from(colour.b())
}

/// Fills by copying, as `memcpy` uses the widest stores that the processor has, and a portable build does not.
fn fill(pixels: &mut [u32], colour: u32) {
    let mut done = pixels.len().min(16);
    pixels[..done].fill(colour);
    while done < pixels.len() {
        let more = done.min(pixels.len() - done);
        pixels.copy_within(..more, done);
        done += more;
    }
}

/// Blends `source` over `pixel`. Its RGBA channels run from 0 to 255, and are premultiplied by alpha.
#[inline(always)]
fn blend(pixel: &mut u32, source: [f32; 4]) {
    let kept = 1.0 - source[3] / 255.0;
    let channel = |source: f32, shift: u32| {
        u32::from((source + f32::from((*pixel >> shift) as u8) * kept + 0.5) as u8) << shift
    };
    *pixel = channel(source[0], 16) | channel(source[1], 8) | channel(source[2], 0);
}

impl RenderTarget<'_> {
    /// The pixels `from..to` along an axis (0 is x, 1 is y) that lie within the clip rectangle.
    fn clipped(&self, axis: usize, from: f32, to: f32) -> Range<usize> {
        let Range { start, end } = self.clip[axis];
        let from = (from as usize).clamp(start, end);
        from..(to as usize).clamp(from, end)
    }

    /// The columns and the rows that `rect`, in points, covers after rounding and clipping.
    fn covered(&self, rect: Rect) -> [Range<usize>; 2] {
        let snap = |points: f32| (points * self.pixels_per_point).round();
        [0, 1].map(|axis| self.clipped(axis, snap(rect.min[axis]), snap(rect.max[axis])))
    }

    /// Paints a cell, with the same stripes as the GPU's shader in `cells.wgsl`.
    fn cell(&mut self, rect: Rect, colour: u32, hatch: u32) {
        let [columns, rows] = self.covered(rect);
        for y in rows {
            let line = &mut self.pixels[y * self.width..][columns.clone()];
            fill(line, colour);
            if hatch != colour {
                columns
                    .clone()
                    .zip(line)
                    .filter(|(x, _)| (x + y + 1) % 6 < 2)
                    .for_each(|(_, pixel)| *pixel = hatch);
            }
        }
    }

    /// Paints a mesh's triangles in order.
    fn mesh(&mut self, mesh: &Mesh, texture: &ColorImage) {
        let (mut indices, vertex) = (&mesh.indices[..], |index: u32| &mesh.vertices[index as usize]);
        while let [a, b, c, rest @ ..] = indices {
            // egui gives each glyph as two triangles with the corners in this order. Try the quick path for
            // those.
            indices = match rest {
                [c2, b2, d, after @ ..]
                    if (c2, b2) == (c, b)
                        && self.glyph([vertex(*a), vertex(*b), vertex(*c), vertex(*d)], texture) =>
                {
                    after
                }
                _ => {
                    self.triangle([*vertex(*a), *vertex(*b), *vertex(*c)], texture);
                    rest
                }
            };
        }
    }

    /// Draws an upright quad of one colour whose texels lie exactly on pixels, as those of nearly all text do.
    /// Returns false, and draws nothing, for any other quad.
    fn glyph(&mut self, [first, right, below, last]: [&Vertex; 4], texture: &ColorImage) -> bool {
        const TOLERANCE: f32 = 0.01;
        let [width, height] = texture.resolution();
        let scale = Vec2::new(width as f32, height as f32);
        let (from, to) = (first.pos * self.pixels_per_point, last.pos * self.pixels_per_point);
        let shift = first.uv.to_vec2() * scale - from.to_vec2();
        let whole_shift = shift.round();
        let is_aligned = |vertex: &Vertex, pos: Pos2| {
            let error = vertex.uv.to_vec2() * scale - pos.to_vec2() - whole_shift;
            vertex.color == first.color
                && (vertex.pos * self.pixels_per_point - pos).length_sq() < TOLERANCE * TOLERANCE
                && error.length_sq() < TOLERANCE * TOLERANCE
        };
        let is_glyph = from.x < to.x
            && from.y < to.y
            && first.uv.x.min(first.uv.y) >= 0.0
            && last.uv.x.max(last.uv.y) <= 1.0
            && is_aligned(first, from)
            && is_aligned(right, Pos2::new(to.x, from.y))
            && is_aligned(below, Pos2::new(from.x, to.y))
            && is_aligned(last, to);
        if !is_glyph {
            return false;
        }
        let [columns, rows] = self.covered(Rect::from_min_max(first.pos, last.pos));
        let tint = first.color.to_normalized_gamma_f32();
        let left = columns.start.saturating_add_signed(whole_shift.x as isize);
        for y in rows {
            let start = y.saturating_add_signed(whole_shift.y as isize) * width + left;
            let texels = texture.pixels().get(start..).unwrap_or_default();
            for (pixel, texel) in self.pixels[y * self.width..][columns.clone()].iter_mut().zip(texels) {
                let texel = texel.to_array();
                if u32::from_ne_bytes(texel) != 0 {
                    let channel = |at: usize| tint[at] * f32::from(texel[at]);
                    blend(pixel, [channel(0), channel(1), channel(2), channel(3)]);
                }
            }
        }
        true
    }

    /// Paints the pixels whose centres are inside the triangle, or on a top or a left edge. With that rule,
    /// triangles that share an edge neither overlap nor leave a gap.
    fn triangle(&mut self, mut corners: [Vertex; 3], texture: &ColorImage) {
        corners.iter_mut().for_each(|corner| corner.pos *= self.pixels_per_point);
        corners.sort_by(|a, b| a.pos.y.total_cmp(&b.pos.y));
        let [top, middle, bottom] = corners.map(|corner| corner.pos);
        let (u, v) = (middle - top, bottom - top);
        let area = u.x * v.y - u.y * v.x;
        let first_centre = |edge: f32| (edge - 0.5).ceil();
        let is_textured = corners.iter().any(|corner| corner.uv != corners[0].uv);
        let is_plain =
            !is_textured && corners.iter().all(|it| it.color == corners[0].color && it.color.is_opaque());
        let plain = rgb(corners[0].color);
        let colours = corners.map(|corner| corner.color.to_array().map(f32::from));

        for y in self.clipped(1, first_centre(top.y), first_centre(bottom.y)) {
            let centre = y as f32 + 0.5;
            let crossing =
                |from: Pos2, to: Pos2| from.x + (to.x - from.x) * (centre - from.y) / (to.y - from.y);
            let (long, short) = (
                crossing(top, bottom),
                if centre < middle.y { crossing(top, middle) } else { crossing(middle, bottom) },
            );
            let columns = self.clipped(0, first_centre(long.min(short)), first_centre(long.max(short)));
            let line = &mut self.pixels[y * self.width..][columns.clone()];
            if is_plain {
                fill(line, plain);
                continue;
            }
            for (x, pixel) in columns.zip(line) {
                let offset = Pos2::new(x as f32 + 0.5, centre) - top;
                // `b` and `c` are the pixel's barycentric weights for the second and the third corner.
                let (b, c) =
                    ((offset.x * v.y - offset.y * v.x) / area, (u.x * offset.y - u.y * offset.x) / area);
                let texel = match is_textured {
                    true => sample(
                        texture,
                        corners[0].uv
                            + (corners[1].uv - corners[0].uv) * b
                            + (corners[2].uv - corners[0].uv) * c,
                    ),
                    false => [1.0; 4],
                };
                let channel = |at: usize| {
                    (colours[0][at] * (1.0 - b - c) + colours[1][at] * b + colours[2][at] * c) * texel[at]
                };
                blend(pixel, [channel(0), channel(1), channel(2), channel(3)]);
            }
        }
    }
}

/// Samples the texture bilinearly at `uv`, and returns RGBA channels from 0 to 1.
fn sample(texture: &ColorImage, uv: Pos2) -> [f32; 4] {
    let [width, height] = texture.resolution();
    let at = (uv.to_vec2() * Vec2::new(width as f32, height as f32) - Vec2::splat(0.5)).max(Vec2::ZERO);
    let (x, y) = (at.x as usize, at.y as usize);
    let (right, down) = (at.x - x as f32, at.y - y as f32);
    let texel =
        |x: usize, y: usize| texture.pixels()[y.min(height - 1) * width + x.min(width - 1)].to_array();
    let [a, b, c, d] = [texel(x, y), texel(x + 1, y), texel(x, y + 1), texel(x + 1, y + 1)];
    let mix = |from: f32, to: f32, share: f32| from + (to - from) * share;
    std::array::from_fn(|at| {
        mix(mix(a[at].into(), b[at].into(), right), mix(c[at].into(), d[at].into(), right), down) / 255.0
    })
}
