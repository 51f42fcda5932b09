//! A predicted value with its 95% interval, and the arithmetic by which such values are composed.

/// The share of a distribution that lies on each side of its 95% interval.
const TAIL: f64 = 0.025;
const BISECTIONS: usize = 24;

/// A prediction, with the interval that should contain 95% of the runs.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Estimate {
    /// The value of the best law.
    pub value: f64,
    /// The lower end of the interval.
    pub low: f64,
    /// The upper end of the interval.
    pub high: f64,
}

/// What one candidate law predicts.
pub(crate) struct Forecast {
    /// The probability that the law is the right one.
    pub weight: f64,
    pub value: f64,
    /// Half the width of its own 95% interval.
    pub margin: f64,
}

impl Estimate {
    /// Returns the first forecast's value, with the interval of the mixture of all. The weights must add up to 1.
    pub(crate) fn from_mixture(forecasts: &[Forecast]) -> Self {
        // A logistic distribution stands in for Student's t. It has the same 95% interval, and its tails are heavy too.
        let logit = ((1.0 - TAIL) / TAIL).ln();
        let share_below = |x: f64| -> f64 {
            let own = |it: &Forecast| {
                it.weight / (1.0 + (logit * (it.value - x) / it.margin.max(f64::MIN_POSITIVE)).exp())
            };
            forecasts.iter().map(own).sum()
        };
        let ends = |sign: f64| forecasts.iter().map(move |it| it.value + sign * it.margin);
        let quantile = |share: f64, sign: f64| {
            let (mut low, mut high) =
                (ends(sign).fold(f64::MAX, f64::min), ends(sign).fold(f64::MIN, f64::max));
            for _ in 0..BISECTIONS {
                let middle = low.midpoint(high);
                *(if share_below(middle) < share { &mut low } else { &mut high }) = middle;
            }
            low.midpoint(high)
        };
        forecasts.first().map_or(Self::default(), |&Forecast { value, .. }| Self {
            value,
            low: quantile(TAIL, -1.0).clamp(0.0, value),
            high: quantile(1.0 - TAIL, 1.0).max(value),
        })
    }

    /// Adds estimates whose errors have this correlation, from 0 if they are independent to 1 if they all err the same way.
    pub fn sum(estimates: impl Iterator<Item = Self> + Clone, correlation: f64) -> Self {
        let margin = |of_one: fn(Self) -> f64| {
            let margins = estimates.clone().map(of_one);
            let (sum, squares) = margins.fold((0.0, 0.0), |(sum, squares), it| (sum + it, squares + it * it));
            f64::sqrt(correlation * sum * sum + (1.0 - correlation) * squares)
        };
        let value = estimates.clone().fold(0.0, |sum, it| sum + it.value);
        Self {
            value,
            low: value - margin(|it| it.value - it.low),
            high: value + margin(|it| it.high - it.value),
        }
    }

    /// Applies `combine` to the two values, and to the two lower and the two upper ends.
    pub fn zip(self, other: Self, combine: impl Fn(f64, f64) -> f64) -> Self {
        Self {
            value: combine(self.value, other.value),
            low: combine(self.low, other.low),
            high: combine(self.high, other.high),
        }
    }

    /// Multiplies the value and the interval by a factor of at least 0.
    pub fn scaled(self, factor: f64) -> Self {
        self.zip(self, |own, _| own * factor)
    }
}

/// Returns the 97.5% quantile of Student's t distribution, from its expansion about the normal distribution.
pub fn student_t(freedom: f64) -> f64 {
    1.96 + 2.372 / freedom + 2.823 / freedom.powi(2) + 2.556 / freedom.powi(3) + 1.59 / freedom.powi(4)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn students_t_matches_the_tables() {
        for (freedom, value) in [(3.0, 3.182), (7.0, 2.365), (15.0, 2.131)] {
            assert!((student_t(freedom) - value).abs() < 0.005, "{freedom}");
        }
    }

    #[test]
    fn independent_margins_add_in_squares_and_correlated_ones_add_up() {
        let both =
            [Estimate { value: 10.0, low: 7.0, high: 16.0 }, Estimate { value: 20.0, low: 16.0, high: 28.0 }];
        assert_eq!(Estimate::sum(both.into_iter(), 0.0), Estimate { value: 30.0, low: 25.0, high: 40.0 });
        assert_eq!(Estimate::sum(both.into_iter(), 1.0), Estimate { value: 30.0, low: 23.0, high: 44.0 });
    }

    #[test]
    fn a_likely_rival_widens_the_interval_on_its_own_side() {
        let forecast = |weight, value| Forecast { weight, value, margin: 5.0 };
        let Estimate { value, low, high } =
            Estimate::from_mixture(&[forecast(0.7, 100.0), forecast(0.3, 200.0)]);
        assert!(
            value == 100.0 && (95.0..96.0).contains(&low) && (203.0..204.0).contains(&high),
            "{low} {high}"
        );
    }
}
