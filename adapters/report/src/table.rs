//! The tables of the report and of the comparison, and their layout as text.

use std::fmt;

use comfy_table::{CellAlignment, presets};
use rankscope_model::text::printable;

/// A table whose cells are in words. It has at least one row.
pub(crate) struct Table {
    /// The heading on a page. Text has none, as the header's first cell says enough there.
    pub title: String,
    pub header: Vec<String>,
    /// The rows that are shown, the worst first.
    pub rows: Vec<Vec<String>>,
    /// The number of further rows.
    pub left_out: usize,
    /// A remark under the table.
    pub note: Option<String>,
}

/// Returns a table of the first `max_rows` rows, or `None` if there are no rows.
pub(crate) fn table(
    title: &str,
    header: &[&str],
    mut rows: Vec<Vec<String>>,
    max_rows: usize,
) -> Option<Table> {
    let count = rows.len();
    rows.truncate(max_rows);
    first_rows(title, header, rows, count)
}

/// Works as [`table`] does, but is given only the rows to show, and the `count` of all rows.
pub(crate) fn first_rows(
    title: &str,
    header: &[&str],
    rows: Vec<Vec<String>>,
    count: usize,
) -> Option<Table> {
    let (header, left_out) = (header.iter().map(|&name| name.into()).collect(), count - rows.len());
    (count > 0).then(|| Table { title: title.into(), header, rows, left_out, note: None })
}

impl fmt::Display for Table {
    /// Lays the table out without borders. Control characters are spelled out, because names come from the program.
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut table = comfy_table::Table::new();
        table.load_preset(presets::NOTHING).set_header(self.header.iter().map(|name| printable(name)));
        table.add_rows(self.rows.iter().map(|row| row.iter().map(|cell| printable(cell))));
        table.column_iter_mut().skip(1).for_each(|column| column.set_cell_alignment(CellAlignment::Right));
        f.write_str(&table.trim_fmt())?;
        if self.left_out > 0 {
            write!(f, "\n and {} more", self.left_out)?;
        }
        self.note.iter().try_for_each(|note| write!(f, "\n {note}"))
    }
}
