//! Tables for the terminal.

use comfy_table::{CellAlignment, Table, presets};
use rankscope_model::text::printable;

/// Rows come worst first.
pub fn table(header: &[&str], rows: Vec<Vec<String>>, most: usize) -> Option<String> {
    let mut table = Table::new();
    table.load_preset(presets::NOTHING).set_header(header);
    table.add_rows(rows.iter().take(most).map(|row| row.iter().map(|cell| printable(cell))));
    table.column_iter_mut().skip(1).for_each(|column| column.set_cell_alignment(CellAlignment::Right));
    let more = if rows.len() > most { format!("\n and {} more", rows.len() - most) } else { String::new() };
    (!rows.is_empty()).then(|| table.trim_fmt() + &more)
}
