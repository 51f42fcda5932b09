//! Works out a model's parameters, their value in each run, and the point that is to be predicted.
//!
//! A *parameter* is a number that differs between the runs. A *point* gives each parameter a value.

use rankscope_scaling::{Design, Point};

use super::error::{MIN_VALUES, ModelError};
use super::measured::MeasuredRun;

/// Two parameters whose logarithms are this closely correlated change together.
const MAX_CORRELATION: f64 = 0.95;
const VALID_VALUES: std::ops::RangeInclusive<f64> = 1e-9..=1e15;

/// What the user has said of the parameters.
#[derive(Clone, Debug, Default)]
pub struct Request {
    /// Each parameter's name, with its value in each run unless the runs have that themselves.
    pub parameters: Vec<(String, Option<Vec<f64>>)>,
    /// The values to predict for.
    pub target: Vec<(String, f64)>,
}

/// The parameters of a model.
pub struct Parameters {
    /// Their names. There are one or two.
    pub names: Vec<String>,
    /// The point of each run.
    pub points: Vec<Point>,
    /// The point that is predicted.
    pub target: Point,
    /// The index of the parameter in which the target lies furthest beyond the runs. Charts have it as their axis.
    pub axis: usize,
    /// For each parameter, its least and its greatest value in the runs.
    pub ranges: [[f64; 2]; 2],
}

impl Request {
    /// Returns the parameters that were named, or else those of the target, or else the number of ranks.
    fn names(&self) -> Vec<String> {
        match (&self.parameters[..], &self.target[..]) {
            ([], []) => vec!["ranks".into()],
            ([], target) => target.iter().map(|it| it.0.clone()).collect(),
            (parameters, _) => parameters.iter().map(|it| it.0.clone()).collect(),
        }
    }

    /// Checks all that does not depend on the contents of so many `runs`, which take long to read.
    pub fn check(&self, runs: usize) -> Result<(), ModelError> {
        let (names, targets) = (self.names(), Vec::from_iter(self.target.iter().map(|it| it.0.clone())));
        for list in [&names, &targets] {
            if let Some(at) = (0..list.len()).find(|&at| list[..at].contains(&list[at])) {
                return Err(ModelError::Twice(list[at].clone()));
            }
        }
        if names.len() > 2 {
            return Err(ModelError::TooManyParameters(names.join(", ")));
        }
        if let Some(unknown) = targets.iter().find(|name| !names.contains(name)) {
            return Err(ModelError::UnknownParameter(unknown.clone(), names.join(" and ")));
        }
        self.target.iter().try_for_each(|(name, value)| in_range(name, *value).map(drop))?;
        self.parameters.iter().try_for_each(|(name, values)| match values {
            Some(values) if values.len() != runs => {
                Err(ModelError::ValueCount(name.clone(), values.len(), runs))
            }
            _ => Ok(()),
        })
    }
}

fn in_range(name: &str, value: f64) -> Result<f64, ModelError> {
    if VALID_VALUES.contains(&value) { Ok(value) } else { Err(ModelError::OutOfRange(name.into(), value)) }
}

impl Parameters {
    /// Returns the parameters, with the design for fits over them.
    pub(super) fn new(request: &Request, runs: &[MeasuredRun]) -> Result<(Self, Design), ModelError> {
        request.check(runs.len())?;
        let (names, mut points) = (request.names(), vec![[1.0; 2]; runs.len()]);
        for (parameter, name) in names.iter().enumerate() {
            let given = request.parameters.get(parameter).and_then(|it| it.1.as_ref());
            for (at, run) in runs.iter().enumerate() {
                let value = given.map(|values| values[at]).or(run.numbers.get(name).copied());
                points[at][parameter] = in_range(
                    name,
                    value.ok_or_else(|| ModelError::NoValue(run.name.clone(), name.clone()))?,
                )?;
            }
            let mut values = Vec::from_iter(points.iter().map(|point| point[parameter]));
            values.sort_by(f64::total_cmp);
            values.dedup();
            if values.len() < MIN_VALUES {
                return Err(ModelError::TooFewPoints(
                    name.clone(),
                    Vec::from_iter(values.iter().map(f64::to_string)).join(", "),
                ));
            }
        }
        if let [first, second] = &names[..]
            && correlation(&points).abs() > MAX_CORRELATION
        {
            return Err(ModelError::Confounded(first.clone(), second.clone()));
        }
        let design = Design::new(&points);
        // Without a target, the first parameter is doubled. Any other that is not named keeps its greatest value.
        let mut target = design.ranges.map(|[_, greatest]| greatest);
        target[0] *= if request.target.is_empty() { 2.0 } else { 1.0 };
        for (name, value) in &request.target {
            names.iter().position(|it| it == name).into_iter().for_each(|at| target[at] = *value);
        }
        let mut parameters = Self { names, points, target, axis: 0, ranges: design.ranges };
        parameters.axis = usize::from(parameters.reach(1) > parameters.reach(0).max(1.0));
        Ok((parameters, design))
    }

    /// Returns the target's value of a parameter over its greatest in the runs.
    pub fn reach(&self, parameter: usize) -> f64 {
        self.target[parameter] / self.ranges[parameter][1]
    }

    /// Returns the target with another value on the axis.
    pub fn along_axis(&self, value: f64) -> Point {
        std::array::from_fn(|at| if at == self.axis { value } else { self.target[at] })
    }
}

/// Returns Pearson's correlation of the logarithms of the two parameters.
fn correlation(points: &[Point]) -> f64 {
    let means = [0, 1].map(|at| points.iter().map(|point| point[at].ln()).sum::<f64>() / points.len() as f64);
    let moment = |a: usize, b: usize| -> f64 {
        points.iter().map(|it| (it[a].ln() - means[a]) * (it[b].ln() - means[b])).sum()
    };
    moment(0, 1) / (moment(0, 0) * moment(1, 1)).sqrt()
}
