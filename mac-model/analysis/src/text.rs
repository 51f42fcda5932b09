//! The wording of findings, patterns, advice and comparisons.

pub use crate::compare::change::relative;
pub use crate::findings::{Finding as DescribedFinding, findings, stall_finding, summary};

/// Detects the findings of a slice and puts them into words, worst first.
pub fn describe_findings(context: &crate::findings::AnalysisContext<'_>) -> Vec<DescribedFinding> {
    context.findings()
}
