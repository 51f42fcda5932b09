//! Collects repeated measurements, and prints them as a Markdown table with a row for each figure and a column for
//! each tool.

use std::fmt;

use comfy_table::{CellAlignment, Table, presets};

pub(crate) struct Samples {
    title: String,
    all: Vec<Sample>,
}

struct Sample {
    figure: String,
    tool: String,
    value: f64,
}

impl Samples {
    pub(crate) fn new(title: impl Into<String>) -> Self {
        Self { title: title.into(), all: Vec::new() }
    }

    pub(crate) fn add(&mut self, figure: &str, tool: &str, value: f64) {
        self.all.push(Sample { figure: figure.into(), tool: tool.into(), value });
    }

    /// Formats one cell of the table: the median, followed by the range if there are several samples.
    fn summary(&self, figure: &str, tool: &str) -> String {
        let matching = self.all.iter().filter(|sample| sample.figure == figure && sample.tool == tool);
        let mut values: Vec<_> = matching.map(|sample| sample.value).collect();
        values.sort_by(f64::total_cmp);
        let shown = |value: f64| format!("{value:.*}", if value.abs() < 10.0 { 2 } else { 1 });
        match values[..] {
            [] => String::new(),
            [only] => shown(only),
            [min, .., max] => {
                let median = values[values.len() / 2].midpoint(values[(values.len() - 1) / 2]);
                format!("{} ({} to {})", shown(median), shown(min), shown(max))
            }
        }
    }
}

/// Returns each name once, in the order of its first appearance.
fn distinct<'a>(names: impl Iterator<Item = &'a String>) -> Vec<&'a str> {
    let mut seen = std::collections::HashSet::new();
    names.map(String::as_str).filter(|&name| seen.insert(name)).collect()
}

impl fmt::Display for Samples {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let tools = distinct(self.all.iter().map(|sample| &sample.tool));
        let mut table = Table::new();
        table.load_preset(presets::ASCII_MARKDOWN).set_header([&[self.title.as_str()], &tools[..]].concat());
        for figure in distinct(self.all.iter().map(|sample| &sample.figure)) {
            table.add_row(
                [figure.into()].into_iter().chain(tools.iter().map(|tool| self.summary(figure, tool))),
            );
        }
        table.column_iter_mut().skip(1).for_each(|column| column.set_cell_alignment(CellAlignment::Right));
        table.fmt(f)
    }
}
