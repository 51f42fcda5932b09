//! Lays out the tables of the text report and the text comparison.

use comfy_table::{CellAlignment, Table, presets};
use rankscope_model::text::printable;

/// Formats a table without borders, or returns `None` if it has no rows.
///
/// Only the first `max_rows` rows are shown, followed by a count of the rest, so callers put the worst first.
/// Control characters in a cell are spelled out, because names come from the recorded program.
pub(crate) fn table(header: &[&str], rows: Vec<Vec<String>>, max_rows: usize) -> Option<String> {
    let mut table = Table::new();
    table.load_preset(presets::NOTHING).set_header(header);
    table.add_rows(rows.iter().take(max_rows).map(|row| row.iter().map(|cell| printable(cell))));
    table.column_iter_mut().skip(1).for_each(|column| column.set_cell_alignment(CellAlignment::Right));
    let more =
        if rows.len() > max_rows { format!("\n and {} more", rows.len() - max_rows) } else { String::new() };
    (!rows.is_empty()).then(|| table.trim_fmt() + &more)
}
