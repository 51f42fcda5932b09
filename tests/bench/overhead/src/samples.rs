//! Repeated measurements, and their table.

use std::fmt;

use comfy_table::{CellAlignment, Table, presets};

pub struct Samples {
    title: String,
    /// Figure, tool and value.
    all: Vec<(String, String, f64)>,
}

impl Samples {
    pub fn new(title: impl Into<String>) -> Self {
        Self { title: title.into(), all: Vec::new() }
    }

    pub fn add(&mut self, figure: &str, tool: &str, value: f64) {
        self.all.push((figure.into(), tool.into(), value));
    }

    /// The median, and the range if there is one.
    fn summary(&self, figure: &str, tool: &str) -> String {
        let own = self.all.iter().filter(|sample| sample.0 == figure && sample.1 == tool);
        let mut values: Vec<_> = own.map(|sample| sample.2).collect();
        values.sort_by(f64::total_cmp);
        let shown = |value: f64| format!("{value:.*}", if value.abs() < 10.0 { 2 } else { 1 });
        match values[..] {
            [] => String::new(),
            [only] => shown(only),
            [least, .., most] => {
                let median = values[values.len() / 2].midpoint(values[(values.len() - 1) / 2]);
                format!("{} ({} to {})", shown(median), shown(least), shown(most))
            }
        }
    }
}

fn in_order<'a>(names: impl Iterator<Item = &'a String>) -> Vec<&'a str> {
    let mut seen = std::collections::HashSet::new();
    names.map(String::as_str).filter(|&name| seen.insert(name)).collect()
}

impl fmt::Display for Samples {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let tools = in_order(self.all.iter().map(|sample| &sample.1));
        let mut table = Table::new();
        table.load_preset(presets::ASCII_MARKDOWN).set_header([&[self.title.as_str()], &tools[..]].concat());
        for figure in in_order(self.all.iter().map(|sample| &sample.0)) {
            table.add_row(
                [figure.into()].into_iter().chain(tools.iter().map(|tool| self.summary(figure, tool))),
            );
        }
        table.column_iter_mut().skip(1).for_each(|column| column.set_cell_alignment(CellAlignment::Right));
        table.fmt(f)
    }
}
