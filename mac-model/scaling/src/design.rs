//! The points at which the runs were made, and the factors that a law of each parameter may use.

use crate::law::{Factor, Point};

/// The powers that are also tried with a logarithm and with its square.
const POWERS: [(i16, i16); 20] = [
    (0, 1),
    (1, 4),
    (1, 3),
    (1, 2),
    (2, 3),
    (3, 4),
    (4, 5),
    (1, 1),
    (5, 4),
    (4, 3),
    (3, 2),
    (5, 3),
    (7, 4),
    (2, 1),
    (9, 4),
    (7, 3),
    (5, 2),
    (8, 3),
    (11, 4),
    (3, 1),
];
/// Further factors. The negative powers are those of strong scaling.
const OTHER_FACTORS: [Factor; 9] = [
    Factor::new(7, 2, 0),
    Factor::new(4, 1, 0),
    Factor::new(-1, 3, 0),
    Factor::new(-1, 2, 0),
    Factor::new(-2, 3, 0),
    Factor::new(-1, 1, 0),
    Factor::new(-1, 1, 1),
    Factor::new(-3, 2, 0),
    Factor::new(-2, 1, 0),
];

/// A factor that a law may use.
pub(crate) struct Column {
    pub factor: Factor,
    /// How much better a law must cross-validate to make up for using it, as a difference of log-likelihoods.
    pub penalty: f64,
    /// Its value at each point.
    pub values: Vec<f64>,
}

/// The points of a set of runs. One design serves the fits of all their figures.
pub struct Design {
    /// The distinct points.
    pub(crate) points: Vec<Point>,
    /// For each run, its index in `points`.
    pub(crate) point_of_run: Vec<usize>,
    /// For each parameter, its factors. The first is [`Factor::ONE`], and a parameter that never varies has no other.
    pub(crate) columns: [Vec<Column>; 2],
    /// For each parameter, its least and its greatest value.
    pub ranges: [[f64; 2]; 2],
}

impl Design {
    /// Takes the point of each run, of which there must be at least one.
    pub fn new(runs: &[Point]) -> Self {
        let mut points: Vec<Point> = Vec::new();
        let mut index_of = |run: &Point| {
            points.iter().position(|point| point == run).unwrap_or_else(|| {
                points.push(*run);
                points.len() - 1
            })
        };
        let point_of_run = runs.iter().map(&mut index_of).collect();
        let values = |parameter: usize| points.iter().map(move |point| point[parameter]);
        let ranges = [0, 1].map(|it| [values(it).fold(f64::MAX, f64::min), values(it).fold(0.0, f64::max)]);
        let columns = [0, 1].map(|parameter| {
            let [least, greatest] = ranges[parameter];
            let with_logs =
                POWERS.iter().flat_map(|&(a, b)| (0..=2).map(move |logs| Factor::new(a, b, logs)));
            // A logarithm is negative below 1.
            let is_usable =
                |it: &Factor| *it == Factor::ONE || (least < greatest && (it.logs == 0 || least >= 1.0));
            let column = |factor: Factor| Column {
                factor,
                penalty: penalty(factor),
                values: values(parameter).map(|x| factor.at(x)).collect(),
            };
            with_logs.chain(OTHER_FACTORS).filter(is_usable).map(column).collect()
        });
        Self { points, point_of_run, columns, ranges }
    }

    /// Returns whether two parameters both vary, and all points lie on the two lines through one of them.
    pub fn is_one_at_a_time(&self) -> bool {
        let is_centre =
            |centre: &Point| self.points.iter().all(|it| it[0] == centre[0] || it[1] == centre[1]);
        self.columns[1].len() > 1 && self.points.iter().any(is_centre)
    }
}

/// Whole powers are the simplest. Halves and thirds, which surfaces and edges have, come next.
fn penalty(factor: Factor) -> f64 {
    let of_power = match factor.fraction() {
        (-1..=3, 1) => 0.0,
        (_, 1..=3) => 1.0,
        _ => 1.4,
    };
    let of_logs = match (factor.logs, factor.fraction()) {
        (0, _) => 0.0,
        (1, (0, _)) => 0.2,
        (1, _) => 0.7,
        _ => 1.3,
    };
    of_power + of_logs
}
