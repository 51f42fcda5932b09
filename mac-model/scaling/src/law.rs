//! The form of a scaling law: a sum of terms, each of which has a coefficient and one factor for each parameter.

use std::cmp::Ordering;

use tinyvec::ArrayVec;

/// The most terms that a law has.
pub(crate) const MAX_TERMS: usize = 4;

/// A positive value for each parameter. With one parameter, the second value is 1.
pub type Point = [f64; 2];

/// The factor `x^power · log₂(x)^logs` of a parameter `x`. Factors are ordered by how fast they grow.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Factor {
    /// The power in sixtieths, which makes halves, thirds, quarters and fifths exact.
    sixtieths: i16,
    /// The power of the logarithm.
    pub logs: u8,
}

impl Factor {
    /// The factor 1.
    pub const ONE: Self = Self::new(0, 1, 0);

    /// Returns the factor whose power is a fraction. The denominator must divide 60.
    pub const fn new(numerator: i16, denominator: i16, logs: u8) -> Self {
        Self { sixtieths: numerator * 60 / denominator, logs }
    }

    /// Returns the power's numerator and denominator, in lowest terms.
    pub fn fraction(self) -> (i16, i16) {
        let denominator = (1..60).find(|it| self.sixtieths * it % 60 == 0).unwrap_or(60);
        (self.sixtieths * denominator / 60, denominator)
    }

    /// Returns the power.
    pub fn power(self) -> f64 {
        f64::from(self.sixtieths) / 60.0
    }

    /// Returns the factor's value.
    pub fn at(self, x: f64) -> f64 {
        if self == Self::ONE { 1.0 } else { x.powf(self.power()) * x.log2().powi(self.logs.into()) }
    }
}

/// One term of a law.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Term {
    /// The coefficient, in the unit of the measurements.
    pub coefficient: f64,
    /// The factor of each parameter.
    pub factors: [Factor; 2],
}

impl Term {
    /// Returns the product of the factors, without the coefficient.
    pub(crate) fn basis_at(&self, point: Point) -> f64 {
        self.factors[0].at(point[0]) * self.factors[1].at(point[1])
    }

    /// Returns whether it grows at least as fast as `other` in each parameter.
    fn outgrows(&self, other: &Self) -> bool {
        self.factors.iter().zip(other.factors).all(|(own, theirs)| own.cmp(&theirs) != Ordering::Less)
    }
}

/// A sum of terms. A law without terms is zero.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Law(pub(crate) ArrayVec<[Term; MAX_TERMS]>);

impl Law {
    /// Returns the terms, from the one that grows fastest in the first parameter to the one that grows slowest.
    pub fn terms(&self) -> Vec<Term> {
        let mut terms = self.0.to_vec();
        terms.sort_by_key(|term| std::cmp::Reverse(term.factors));
        terms
    }

    /// Returns the law's value, which is at least zero.
    pub fn at(&self, point: Point) -> f64 {
        self.0.iter().map(|term| term.coefficient * term.basis_at(point)).sum::<f64>().max(0.0)
    }

    /// Returns whether a positive term outgrows each negative one, as in `n² - n` or `1 - 1/n`. Other laws turn negative.
    pub(crate) fn stays_positive(&self) -> bool {
        let is_outgrown =
            |term: &Term| self.0.iter().any(|other| other.coefficient > 0.0 && other.outgrows(term));
        self.0.iter().all(|term| term.coefficient >= 0.0 || is_outgrown(term))
    }
}
