//! Writes a page's tables, which `page.js` makes sortable and searchable.

use maud::{Markup, html};

use super::text::line;
use crate::table::Table;

/// The most rows that a page asks for in one table.
pub(crate) const MAX_ROWS: usize = 256;
/// All tables together get about this many bytes. A table that is over its share loses its last rows.
const TABLE_BYTES: usize = 600_000;

/// Returns the search field and the tables. `slots_of` gives the ranks that a row of a table stands for.
pub(crate) fn tables(tables: &[Table], slots_of: impl Fn(&Table, &[String]) -> Option<String>) -> Markup {
    let one = |table: &Table| {
        let mut room = TABLE_BYTES / tables.len();
        let rows = table.rows.iter().map(|cells| row(cells, slots_of(table, cells)));
        let rows = Vec::from_iter(
            rows.take_while(|row| room.checked_sub(row.0.len()).map(|left| room = left).is_some()),
        );
        let left_out = table.left_out + table.rows.len() - rows.len();
        html! {
            section.card.table {
                h2 { (line(&table.title)) }
                div.scroll tabindex="0" role="region" aria-label=(line(&table.title)) {
                    table {
                        thead { tr { @for name in &table.header { th scope="col" { (line(name)) } } } }
                        tbody { @for row in &rows { (row) } }
                    }
                }
                @if left_out > 0 { p.note { "The JSON report has " (left_out) " more." } }
                @if let Some(note) = &table.note { p.note { (line(note)) } }
            }
        }
    };
    html! {
        p.search hidden { label { "Search the tables " input #search type="search"; } " " output #matches {} }
        div.tables { @for table in tables { (one(table)) } }
    }
}

fn row(cells: &[String], slots: Option<String>) -> Markup {
    html! { tr data-slots=[slots] { @for cell in cells { td { (line(cell)) } } } }
}
