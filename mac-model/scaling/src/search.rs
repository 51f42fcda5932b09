//! Chooses the candidate laws for one figure, and ranks them by cross-validation, with penalties that favour simple ones.
//!
//! A penalty is a difference of log-likelihoods: a law with a penalty of 1 must be e times as likely to draw level.

use tinyvec::ArrayVec;

use crate::law::Factor;
use crate::least_squares::{Candidate, Problem, Shape};
use crate::prior::Prior;

const CONSTANT: [usize; 2] = [0, 0];
/// The penalty of each term but the constant.
const PENALTY_OF_TERM: f64 = 2.0;
/// A law of one parameter may add two of these, such as a volume and a surface, or the work and the communication.
const PAIRED: [Factor; 11] = [
    Factor::new(-1, 1, 0),
    Factor::new(-2, 3, 0),
    Factor::new(-1, 2, 0),
    Factor::new(0, 1, 1),
    Factor::new(1, 3, 0),
    Factor::new(1, 2, 0),
    Factor::new(2, 3, 0),
    Factor::new(1, 1, 0),
    Factor::new(1, 1, 1),
    Factor::new(2, 1, 0),
    Factor::new(3, 1, 0),
];
/// With two parameters, only this many factors of each are combined.
const SHORTLIST: usize = 4;
/// Candidates that score this much below the best, or come after this many others, have no say in the interval.
const MAX_SCORE_GAP: f64 = 7.0;
const MAX_CANDIDATES: usize = 48;

/// Returns the best candidates, best first. Their scores include the penalties.
pub(crate) fn best_candidates(prior: Prior, problem: &mut Problem<'_>) -> Vec<Candidate> {
    let columns = &problem.design.columns;
    let varying = match columns[1].len() {
        1 => of_one_parameter(problem),
        _ => of_two_parameters(prior, problem),
    };
    let with_constant = |shape: &Shape| Shape::from_iter(shape.iter().copied().chain([CONSTANT]));
    let shapes = varying.iter().flat_map(|shape| [*shape, with_constant(shape)]);
    let (mut candidates, mut best) = (Vec::new(), f64::MIN);
    for shape in [Shape::from_iter([CONSTANT])].into_iter().chain(shapes) {
        let Some(mut candidate) = problem.candidate(&shape) else { continue };
        for (&[a, b], term) in shape.iter().zip(&candidate.law.0) {
            candidate.score -= if [a, b] == CONSTANT { prior.penalty_of_constant } else { PENALTY_OF_TERM };
            candidate.score -= prior.weight_of_factors * (columns[0][a].penalty + columns[1][b].penalty);
            candidate.score -= if term.coefficient < 0.0 { prior.penalty_of_negative_term } else { 0.0 };
        }
        best = best.max(candidate.score);
        candidates.extend((candidate.score > best - MAX_SCORE_GAP).then_some(candidate));
    }
    candidates.retain(|candidate| candidate.score > best - MAX_SCORE_GAP);
    candidates.sort_by(|a, b| b.score.total_cmp(&a.score));
    candidates.truncate(MAX_CANDIDATES);
    candidates.shrink_to_fit();
    candidates
}

/// Returns each factor alone, and the pairs of common factors.
fn of_one_parameter(problem: &Problem<'_>) -> Vec<Shape> {
    let columns = &problem.design.columns[0];
    let paired = Vec::from_iter((1..columns.len()).filter(|&at| PAIRED.contains(&columns[at].factor)));
    let pairs =
        paired.iter().flat_map(|&a| paired.iter().filter(move |&&b| a < b).map(move |&b| [[a, 0], [b, 0]]));
    (1..columns.len()).map(|at| Shape::from_iter([[at, 0]])).chain(pairs.map(Shape::from_iter)).collect()
}

/// Returns the sums and products of the factors that suit each parameter best.
///
/// There are too many pairs of factors to try them all. So each parameter's factors are ranked while the other has its best
/// factor so far, in the law `c₀ + c₁·a + c₂·b + c₃·a·b`, of which every sum and product is a special case.
fn of_two_parameters(prior: Prior, problem: &mut Problem<'_>) -> Vec<Shape> {
    let columns = &problem.design.columns;
    let full = |[a, b]: [usize; 2], terms: usize| {
        Shape::from_iter([CONSTANT, [a, 0], [0, b], [a, b]].into_iter().take(terms))
    };
    let linear = columns
        .each_ref()
        .map(|own| own.iter().position(|it| it.factor == Factor::new(1, 1, 0)).unwrap_or(0));
    // If only one parameter was varied at a time, the product is a sum of the other three terms.
    let terms = if problem.design.is_one_at_a_time() { 3 } else { 4 };
    let mut shortlists = linear.map(|at| ArrayVec::<[usize; SHORTLIST]>::from_iter([at]));
    for parameter in [0, 1, 0] {
        let mut pair = shortlists.map(|list| list.first().copied().unwrap_or(0));
        let mut score = |at: usize| {
            pair[parameter] = at;
            Some((
                problem.quick_score(&full(pair, terms))?
                    - prior.weight_of_factors * columns[parameter][at].penalty,
                at,
            ))
        };
        let mut ranked = Vec::from_iter((1..columns[parameter].len()).filter_map(&mut score));
        ranked.sort_by(|a, b| b.0.total_cmp(&a.0));
        shortlists[parameter] = ranked.iter().take(SHORTLIST).map(|it| it.1).collect();
    }
    let [first, second] = shortlists;
    let alone = first
        .iter()
        .map(|&a| [a, 0])
        .chain(second.iter().map(|&b| [0, b]))
        .map(|term| Shape::from_iter([term]));
    let together = first.iter().flat_map(|&a| second.iter().map(move |&b| (a, b))).flat_map(|(a, b)| {
        let forms: [&[[usize; 2]]; 4] = [&[[a, b]], &[[a, 0], [0, b]], &[[a, b], [a, 0]], &[[a, b], [0, b]]];
        forms.map(|terms| Shape::from_iter(terms.iter().copied()))
    });
    alone.chain(together).collect()
}
