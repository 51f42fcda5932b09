//! Reads a picture of the dashboard from its pixels, as a user would.
//!
//! It knows only the colour maps, and that the Machine, Application and Communication panes stand side by
//! side. A cell is one of a pane's coloured rectangles: a core, a patch, or an entry of the traffic matrix.

use std::collections::HashMap;
use std::ops::Range;
use std::path::Path;
use std::sync::LazyLock;

type Rgb = [u8; 3];

/// The colour of the outline round selected ranks.
const SELECTION: Rgb = [255, 121, 198];

/// Maps each colour of a colour map back to its position on the map, from 0 to 1.
fn shades(map: colorous::Gradient) -> HashMap<Rgb, f64> {
    (0..=20_000)
        .map(|step| f64::from(step) / 20_000.0)
        .map(|at| (map.eval_continuous(at).as_array(), at))
        .collect()
}

static METRIC: LazyLock<HashMap<Rgb, f64>> = LazyLock::new(|| shades(colorous::VIRIDIS));
static TRAFFIC: LazyLock<HashMap<Rgb, f64>> = LazyLock::new(|| shades(colorous::INFERNO));
static CHANGE: LazyLock<HashMap<Rgb, f64>> = LazyLock::new(|| shades(colorous::RED_BLUE));

/// A rectangle of pixels, measured from the top left of the picture.
#[derive(Clone, Debug)]
pub struct Area {
    /// The columns.
    pub x: Range<usize>,
    /// The rows.
    pub y: Range<usize>,
}

impl Area {
    /// Returns the pixel at these fractions of the width and height, from the top left.
    pub fn at(&self, across: f64, down: f64) -> (usize, usize) {
        (
            self.x.start + (across * self.x.len() as f64) as usize,
            self.y.start + (down * self.y.len() as f64) as usize,
        )
    }

    fn points(&self) -> impl Iterator<Item = (usize, usize)> {
        self.y.clone().flat_map(|y| self.x.clone().map(move |x| (x, y)))
    }

    fn bounding(points: impl Iterator<Item = (usize, usize)>) -> Option<Self> {
        points.map(|(x, y)| Self { x: x..x + 1, y: y..y + 1 }).reduce(|a, b| Self {
            x: a.x.start.min(b.x.start)..a.x.end.max(b.x.end),
            y: a.y.start.min(b.y.start)..a.y.end.max(b.y.end),
        })
    }
}

/// The pixels of a PNG file or of a screen.
pub struct Picture {
    /// The width in pixels.
    pub width: usize,
    /// The height in pixels.
    pub height: usize,
    pub(crate) pixels: Vec<Rgb>,
}

impl Picture {
    /// The index of the left pane.
    pub const MACHINE: usize = 0;
    /// The index of the middle pane.
    pub const APPLICATION: usize = 1;
    /// The index of the right pane.
    pub const COMMUNICATION: usize = 2;

    /// Reads a PNG file with 8-bit RGB pixels.
    #[track_caller]
    pub fn open(path: impl AsRef<Path>) -> Self {
        let file =
            std::fs::read(&path).unwrap_or_else(|error| panic!("{}: {error}", path.as_ref().display()));
        let mut reader = png::Decoder::new(std::io::Cursor::new(file)).read_info().unwrap();
        let mut bytes = vec![0; reader.output_buffer_size().unwrap()];
        let info = reader.next_frame(&mut bytes).unwrap();
        Self {
            width: info.width as usize,
            height: info.height as usize,
            pixels: bytes.as_chunks().0.to_vec(),
        }
    }

    fn pixel(&self, (x, y): (usize, usize)) -> Rgb {
        self.pixels[y * self.width + x]
    }

    /// Returns the area of a pane, without its legend.
    fn pane(&self, pane: usize) -> Area {
        Area {
            x: pane * self.width / 3..(pane + 1) * self.width / 3,
            y: self.height * 15 / 100..self.height * 66 / 100,
        }
    }

    /// Returns the position of the colour at `point` on the metric's scale, from 0 to 1, if it is on that
    /// scale.
    pub fn shade(&self, point: (usize, usize)) -> Option<f64> {
        METRIC.get(&self.pixel(point)).copied()
    }

    /// Returns the pixels of a pane's cells. They have a colour of its scale, and so do their neighbours to
    /// the right and below, which rules out the edges of text.
    fn cells(&self, pane: usize) -> Vec<(usize, usize)> {
        let scale = if pane == Self::COMMUNICATION { &TRAFFIC } else { &METRIC };
        let is_flat =
            |(x, y)| [(x + 1, y), (x, y + 1)].map(|next| self.pixel(next)) == [self.pixel((x, y)); 2];
        self.pane(pane)
            .points()
            .filter(|&point| is_flat(point) && scale.contains_key(&self.pixel(point)))
            .collect()
    }

    /// Returns the bounding box of a pane's cells.
    pub fn cell_area(&self, pane: usize) -> Option<Area> {
        Area::bounding(self.cells(pane).into_iter())
    }

    /// Returns the bounding box of the cells that have the highest value in a pane.
    pub fn hottest(&self, pane: usize) -> Area {
        let cells = self.cells(pane);
        let most = cells.iter().filter_map(|&point| self.shade(point)).fold(0.0, f64::max);
        Area::bounding(cells.into_iter().filter(|&point| self.shade(point) == Some(most))).unwrap()
    }

    /// Returns the positions on the metric's scale of the two colours that cover most of a pane, lowest first.
    pub fn commonest_shades(&self, pane: usize) -> [f64; 2] {
        let mut counts: HashMap<Rgb, usize> = HashMap::new();
        for point in self.pane(pane).points().filter(|&point| self.shade(point).is_some()) {
            *counts.entry(self.pixel(point)).or_default() += 1;
        }
        let mut colours = Vec::from_iter(counts);
        colours.sort_by_key(|&(_, count)| std::cmp::Reverse(count));
        let [a, b] = [0, 1].map(|place| METRIC[&colours[place].0]);
        [a.min(b), a.max(b)]
    }

    /// For a picture that compares two runs, returns the shares of a pane that are painted as clearly lower,
    /// about the same, and clearly higher.
    pub fn changes(&self, pane: usize) -> [f64; 3] {
        let area = Area { y: self.height * 20 / 100..self.height * 64 / 100, ..self.pane(pane) };
        let is_flat = |&(x, y): &(usize, usize)| self.pixel((x + 1, y + 1)) == self.pixel((x, y));
        let shades: Vec<f64> = area
            .points()
            .filter(is_flat)
            .filter_map(|point| CHANGE.get(&self.pixel(point)).copied())
            .collect();
        [0.7..1.0, 0.3..0.7, 0.0..0.3].map(|range| {
            shades.iter().filter(|shade| range.contains(*shade)).count() as f64 / area.points().count() as f64
        })
    }

    /// Returns the bounding box of a pane's selection outline, if it has one.
    pub fn marked(&self, pane: usize) -> Option<Area> {
        Area::bounding(self.pane(pane).points().filter(|&point| self.pixel(point) == SELECTION))
    }

    /// Returns which of the traffic matrix's `rows` rows is outlined. The outlined row and column together
    /// span the matrix, which gives its size.
    pub fn marked_row(&self, rows: usize) -> Option<usize> {
        let matrix = self.marked(Self::COMMUNICATION)?;
        let is_line = |&y: &usize| {
            matrix.x.clone().filter(|&x| self.pixel((x, y)) == SELECTION).count() > matrix.x.len() * 9 / 10
        };
        let lines: Vec<usize> = matrix.y.clone().filter(is_line).collect();
        Some(((lines.first()? + lines.last()?) / 2 - matrix.y.start) * rows / matrix.y.len())
    }

    /// Returns the share of the pixels in which some channel differs by more than `tolerance`.
    pub fn difference(&self, other: &Self, tolerance: u8) -> f64 {
        assert_eq!((self.width, self.height), (other.width, other.height));
        let differs =
            |(a, b): &(&Rgb, &Rgb)| (0..3).any(|channel| a[channel].abs_diff(b[channel]) > tolerance);
        self.pixels.iter().zip(&other.pixels).filter(differs).count() as f64 / self.pixels.len() as f64
    }

    /// Returns whether a pane's cells, with the text on them, are the same as in `other`, to the pixel.
    pub fn has_the_cells_of(&self, other: &Self, pane: usize) -> bool {
        self.cell_area(pane).unwrap().points().all(|point| self.pixel(point) == other.pixel(point))
    }

    /// Returns whether cells cover over 4% of each pane, which shows that the dashboard has been drawn with
    /// data.
    pub fn has_three_filled_panes(&self) -> bool {
        (0..3).all(|pane| self.cells(pane).len() > self.pane(pane).points().count() / 25)
    }
}
