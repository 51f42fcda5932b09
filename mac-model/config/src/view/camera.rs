//! The dashboard's camera: the zoom of each pane, and the viewing angle and cutting plane of a 3-D domain.
//!
//! Each type is parsed from, and printed as, the value of its option. A patch is a box of the application's mesh
//! that one rank owns.

use std::fmt;
use std::str::FromStr;

/// Parses finite numbers that are separated by commas.
fn numbers(text: &str) -> Option<Vec<f64>> {
    text.split(',').map(|word| word.trim().parse().ok().filter(|number: &f64| number.is_finite())).collect()
}

/// The magnification of a pane around a point.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Zoom {
    /// The magnification. At 1 the whole picture is visible.
    pub factor: f64,
    /// The point in the middle of the pane, as fractions of the picture's width and height from the top left.
    pub centre: [f64; 2],
}

impl Zoom {
    /// The highest magnification.
    pub const MAX_FACTOR: f64 = 100_000.0;

    /// Returns the nearest zoom that shows nothing outside the picture.
    pub fn new(factor: f64, centre: [f64; 2]) -> Self {
        let factor = factor.clamp(1.0, Self::MAX_FACTOR);
        Self { factor, centre: centre.map(|along| along.clamp(0.5 / factor, 1.0 - 0.5 / factor)) }
    }

    /// Returns the start and end of the visible part along axis 0 (x) or 1 (y), as fractions of the picture.
    pub fn span(self, axis: usize) -> [f64; 2] {
        [-0.5, 0.5].map(|side| self.centre[axis] + side / self.factor)
    }

    /// Returns this zoom multiplied by `by`. The point `at`, in fractions of the pane, stays where it is.
    pub fn magnified(self, by: f64, at: [f64; 2]) -> Self {
        let factor = (self.factor * by).clamp(1.0, Self::MAX_FACTOR);
        let shift = 1.0 / self.factor - 1.0 / factor;
        Self::new(factor, [0, 1].map(|axis| self.centre[axis] + (at[axis] - 0.5) * shift))
    }

    /// Returns this zoom with the picture moved `by` these fractions of the pane.
    pub fn dragged(self, by: [f64; 2]) -> Self {
        Self::new(self.factor, [0, 1].map(|axis| self.centre[axis] - by[axis] / self.factor))
    }
}

impl Default for Zoom {
    fn default() -> Self {
        Self { factor: 1.0, centre: [0.5; 2] }
    }
}

impl FromStr for Zoom {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let zoom = match numbers(text).as_deref() {
            Some(&[factor]) => Some((factor, [0.5, 0.5])),
            Some(&[factor, x]) => Some((factor, [x, 0.5])),
            Some(&[factor, x, y]) => Some((factor, [x, y])),
            _ => None,
        };
        let is_valid = |(factor, centre): &(f64, [f64; 2])| {
            (1.0..=Self::MAX_FACTOR).contains(factor)
                && centre.iter().all(|along| (0.0..=1.0).contains(along))
        };
        zoom.filter(is_valid).map(|(factor, centre)| Self::new(factor, centre)).ok_or_else(|| {
            format!(
                "expected a factor from 1 to {}, then X and Y from 0 to 1, such as 8,0.25,0.5",
                Self::MAX_FACTOR
            )
        })
    }
}

impl fmt::Display for Zoom {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let digits = 3 + self.factor.log10().ceil() as usize;
        write!(f, "{:.2},{:.digits$},{:.digits$}", self.factor, self.centre[0], self.centre[1])
    }
}

/// The direction from which a 3-D domain is viewed.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Orbit {
    /// The angle around the z axis, in degrees.
    pub azimuth: f32,
    /// The angle above the xy plane, in degrees.
    pub elevation: f32,
}

impl Default for Orbit {
    fn default() -> Self {
        Self { azimuth: 30.0, elevation: 35.0 }
    }
}

impl FromStr for Orbit {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        match numbers(text).as_deref() {
            Some(&[azimuth, elevation @ -90.0..=90.0]) => {
                Ok(Self { azimuth: (azimuth % 360.0) as f32, elevation: elevation as f32 })
            }
            _ => Err("expected an azimuth, and an elevation from -90 to 90, such as 30,35".into()),
        }
    }
}

impl fmt::Display for Orbit {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:.1},{:.1}", self.azimuth, self.elevation)
    }
}

/// Where a 3-D domain is cut open.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Cut {
    /// The domain is cut at a plane that is perpendicular to an axis.
    Across {
        /// The index of the axis in [`AXES`].
        axis: usize,
        /// The coordinate of the plane. With `None` it goes through the patch with the highest value.
        at: Option<f64>,
    },
    /// The domain is not cut. The patches with the highest values are drawn in front, wherever they lie.
    None,
}

/// The names of the axes.
pub const AXES: [&str; 3] = ["x", "y", "z"];

impl Default for Cut {
    fn default() -> Self {
        Self::Across { axis: 2, at: None }
    }
}

impl FromStr for Cut {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let (name, at) = text.split_once('=').map_or((text, None), |(name, at)| (name, Some(numbers(at))));
        let axis = AXES.iter().position(|axis| axis.eq_ignore_ascii_case(name.trim()));
        match (axis, at.as_ref().map(Option::as_deref)) {
            (Some(axis), None) => Ok(Self::Across { axis, at: None }),
            (Some(axis), Some(Some(&[at]))) => Ok(Self::Across { axis, at: Some(at) }),
            _ if text.trim().eq_ignore_ascii_case("none") => Ok(Self::None),
            _ => Err("expected x, y, z, one of them with a coordinate such as z=0.5, or none".into()),
        }
    }
}

impl fmt::Display for Cut {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match *self {
            Self::Across { axis, at: Some(at) } => write!(f, "{}={at}", AXES[axis]),
            Self::Across { axis, at: None } => f.write_str(AXES[axis]),
            Self::None => f.write_str("none"),
        }
    }
}
