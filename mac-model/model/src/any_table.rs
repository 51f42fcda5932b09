//! Access to the rows of any table as [cells](crate::cells), and the table whose columns are known only at run time.
//!
//! The standard tables of a frame have Rust types for their keys and values. A collector, which is a source of
//! data in the recorder, can add a [`CollectedTable`] of any shape. Both are an [`AnyTable`].

use std::sync::Arc;

use tinyvec::TinyVec;

use crate::cells::Cells;
use crate::schema::Shape;
use crate::table::{Merge, Table};

/// A table whose rows can be read and replaced as cells.
pub trait AnyTable {
    /// Returns the number of rows.
    fn row_count(&self) -> usize;

    /// Appends the cells of all rows to `cells`, row after row.
    fn write_rows(&self, cells: &mut Vec<u64>);

    /// Replaces the rows by those in `cells`, and merges rows with equal keys. Returns `None`, and changes
    /// nothing, if a cell is out of range for its column.
    fn read_rows(&mut self, cells: &[u64]) -> Option<()>;

    /// Frees spare capacity.
    fn shrink(&mut self);
}

impl<K: Cells + Ord, V: Cells + Merge> AnyTable for Table<K, V> {
    fn row_count(&self) -> usize {
        self.len()
    }

    fn write_rows(&self, cells: &mut Vec<u64>) {
        let (start, width) = (cells.len(), <(K, V)>::WIDTH);
        cells.resize(start + self.len() * width, 0);
        for (row, cells) in self.rows().iter().zip(cells[start..].chunks_exact_mut(width)) {
            row.write(cells);
        }
    }

    fn read_rows(&mut self, cells: &[u64]) -> Option<()> {
        let mut rows = Vec::with_capacity(cells.len() / <(K, V)>::WIDTH);
        for row in cells.chunks_exact(<(K, V)>::WIDTH) {
            rows.push(Cells::read(row)?);
        }
        *self = Self::from(rows);
        Some(())
    }

    fn shrink(&mut self) {
        self.shrink_to_fit();
    }
}

/// The cells of a row's keys, or of its values.
type RowPart = TinyVec<[u64; 3]>;

/// The values of one row, which merge by the rules of the shape.
#[derive(Clone, Debug, PartialEq)]
struct Values {
    shape: Arc<Shape>,
    cells: RowPart,
}

impl Merge for Values {
    fn merge(&mut self, other: &Self) {
        let mut start = 0;
        for rule in &self.shape.rules {
            let column = start..start + rule.width();
            start = column.end;
            rule.merge(&mut self.cells[column.clone()], &other.cells[column]);
        }
    }
}

/// A table that brings its own shape. Its names are in a [`Symbol::Table`](crate::symbols::Symbol::Table).
#[derive(Clone, Debug, PartialEq)]
pub struct CollectedTable {
    shape: Arc<Shape>,
    rows: Table<RowPart, Values>,
}

impl CollectedTable {
    /// Returns a table without rows, or `None` if the shape has no value column.
    pub fn new(shape: Arc<Shape>) -> Option<Self> {
        (!shape.rules.is_empty()).then(|| Self { shape, rows: Table::default() })
    }

    /// Returns the kinds and rules of the columns.
    pub fn shape(&self) -> &Arc<Shape> {
        &self.shape
    }
}

impl AnyTable for CollectedTable {
    fn row_count(&self) -> usize {
        self.rows.len()
    }

    fn write_rows(&self, cells: &mut Vec<u64>) {
        self.rows.iter().for_each(|(keys, values)| cells.extend(keys.iter().chain(&values.cells)));
    }

    fn read_rows(&mut self, cells: &[u64]) -> Option<()> {
        let rows = cells.chunks_exact(self.shape.width()).map(|row| row.split_at(self.shape.keys.len()));
        let shape = &self.shape;
        self.rows = rows
            .map(|(keys, cells)| (keys.into(), Values { shape: shape.clone(), cells: cells.into() }))
            .collect();
        Some(())
    }

    fn shrink(&mut self) {
        self.rows.shrink_to_fit();
    }
}

impl Merge for CollectedTable {
    fn merge(&mut self, other: &Self) {
        // A table's symbol includes its shape, so only a damaged recording gives one table two shapes.
        if self.shape == other.shape {
            self.rows.merge(&other.rows);
        }
    }
}
