//! Lays out the tables of the text report and the text comparison.

use comfy_table::{CellAlignment, Table, presets};
use rankscope_model::text::printable;

/// Formats a table without borders, or returns `None` if it has no rows.
///
/// Only the first `max_rows` rows are shown, followed by a count of the rest, so callers put the worst first.
/// Control characters in a cell are spelled out, because names come from the recorded program.
pub(crate) fn table(header: &[&str], rows: Vec<Vec<String>>, max_rows: usize) -> Option<String> {
    first_rows(header, &rows[..rows.len().min(max_rows)], rows.len())
}

/// Works as [`table`] does, but is given only the rows to show, and the `count` of all rows.
pub(crate) fn first_rows(header: &[&str], rows: &[Vec<String>], count: usize) -> Option<String> {
    let mut table = Table::new();
    table.load_preset(presets::NOTHING).set_header(header.iter().map(|name| printable(name)));
    table.add_rows(rows.iter().map(|row| row.iter().map(|cell| printable(cell))));
    table.column_iter_mut().skip(1).for_each(|column| column.set_cell_alignment(CellAlignment::Right));
    let more = if count > rows.len() { format!("\n and {} more", count - rows.len()) } else { String::new() };
    (count > 0).then(|| table.trim_fmt() + &more)
}
