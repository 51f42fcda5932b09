//! Which steps of each launch the timeline keeps.

use super::opening::{FirstStep, Opening};

/// The part that a launch has in the timeline.
#[derive(Clone, Copy, Default)]
pub struct Part {
    pub number: u32,
    pub ranks: u32,
    pub first_step: Option<FirstStep>,
    /// The step that a later launch went back to.
    pub cut: Option<i64>,
    /// Why none of it is kept.
    pub left_out: Option<&'static str>,
}

pub fn parts(openings: &[Opening]) -> Vec<Part> {
    let has_steps = openings.iter().any(|opening| opening.first_step.is_some());
    let mut cut: Option<i64> = None;
    let part = |&Opening { number, ref launch, first_step, .. }: &Opening| {
        let mut part = Part { number, ranks: launch.ranks, first_step, cut, left_out: None };
        match first_step {
            None if has_steps => part.left_out = Some("it has no steps"),
            None => {}
            // Its numbers say nothing of where it started, or of what other launches repeat.
            Some(first) if !first.is_given => cut = None,
            Some(first) if cut.is_some_and(|cut| cut <= first.number) => {
                part.left_out = Some("a later one repeats it");
            }
            Some(first) => cut = Some(first.number),
        }
        part
    };
    let mut parts: Vec<Part> = openings.iter().rev().map(part).collect();
    parts.reverse();
    // A count from 1 may be followed by given numbers, but a count that has been moved on may not be cut.
    let counted = |part: &Part| part.first_step.is_some_and(|first| !first.is_given);
    for (index, part) in parts.iter_mut().filter(|part| part.left_out.is_none()).enumerate() {
        part.cut = part.cut.filter(|&cut| !counted(part) || (index == 0 && cut > 1));
    }
    parts
}
