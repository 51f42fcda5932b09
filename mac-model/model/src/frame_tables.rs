//! Lists the tables of a frame with their schemas, and edits them all alike.
//!
//! A frame is what one rank did over a range of steps. Its *standard* tables are fields of [`FrameData`], because
//! the analysis reads them by name. Its *collected* tables come from collectors, the recorder's other sources of
//! data, and the recording describes them. Nothing else in rankscope lists the tables.

use std::collections::HashMap;
use std::sync::{Arc, LazyLock};

use crate::any_table::{AnyTable, CollectedTable};
use crate::application::Patch;
use crate::frame::FrameData;
use crate::gauge::Gauge;
use crate::schema::{Entity, KeyKind, Rule, Schema, Shape};
use crate::symbols::{Domain, SymbolId, Symbols};
use crate::table::Merge;

/// Identifies a table in all frames of a run.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum TableId {
    /// The standard table at this position in the list below.
    Standard(usize),
    /// The collected table that this symbol describes.
    Collected(SymbolId),
}

/// Defines the list of standard tables from each one's field of [`FrameData`] and its schema.
macro_rules! standard_tables {
    ($($field:ident: $schema:expr,)+) => {
        const STANDARD_COUNT: usize = [$(stringify!($field)),+].len();
        static STANDARD_SCHEMAS: LazyLock<[Schema; STANDARD_COUNT]> = LazyLock::new(|| [$($schema),+]);

        fn standard(data: &FrameData) -> [&dyn AnyTable; STANDARD_COUNT] {
            [$(&data.$field),+]
        }

        fn standard_mut(data: &mut FrameData) -> [&mut dyn AnyTable; STANDARD_COUNT] {
            [$(&mut data.$field),+]
        }
    };
}

const PATCH: KeyKind = KeyKind::Entity(Entity::Patch);
const THREAD: KeyKind = KeyKind::Entity(Entity::Thread);

// The order of the tables and of their columns is part of the file format.
standard_tables! {
    tasks: with_task_time(Schema::new("tasks", Domain::Application)),
    functions: with_call_stats(Schema::new("functions", Domain::Communication).key("function", KeyKind::Symbol)),
    call_sites: with_call_stats(Schema::new("call sites", Domain::Communication).key("site", KeyKind::Symbol)),
    traffic: Schema::new("traffic", Domain::Communication)
        .key("kind", KeyKind::Number)
        .key("direction", KeyKind::Number)
        .key("peer", KeyKind::Entity(Entity::Rank))
        .key("group", KeyKind::Symbol)
        .key("task", KeyKind::Symbol)
        .key("site", KeyKind::Symbol)
        .value("messages", "", Rule::Sum)
        .value("bytes", "bytes", Rule::Sum)
        .value("time", "ns", Rule::Sum),
    sizes: Schema::new("message sizes", Domain::Communication)
        .key("function", KeyKind::Symbol)
        .key("bits", KeyKind::Number)
        .value("messages", "", Rule::Sum),
    counters: Schema::new("counters", Domain::Machine).key("metric", KeyKind::Symbol).value("total", "", Rule::Sum),
    gauges: with_samples(Schema::new("gauges", Domain::Application)),
    patches: ["x0", "x1", "y0", "y1", "z0", "z1"]
        .into_iter()
        .fold(
            Schema::new("patches", Domain::Application)
                .key("patch", PATCH)
                .key("level", KeyKind::Number)
                .key("cells", KeyKind::Number)
                .key("axes", KeyKind::Number),
            |schema, bound| schema.key(bound, KeyKind::Real),
        )
        .value("owned", "ns", Rule::Sum)
        .value("steps", "", Rule::Sum)
        .value("until", "ns", Rule::Latest),
    patch_tasks: with_task_time(Schema::new("tasks by patch", Domain::Application).key("patch", PATCH)),
    patch_gauges: with_samples(Schema::new("gauges by patch", Domain::Application).key("patch", PATCH)),
    thread_tasks: with_task_time(Schema::new("tasks by thread", Domain::Application).key("thread", THREAD)),
    thread_cpus: Schema::new("CPUs by thread", Domain::Machine)
        .key("thread", THREAD)
        .key("cpu", KeyKind::Entity(Entity::Cpu))
        .value("time", "ns", Rule::Sum),
    stacks: Schema::new("stacks", Domain::Application)
        .key("stack", KeyKind::Symbol)
        .key("activity", KeyKind::Number)
        .key("thread", THREAD)
        .key("task", KeyKind::Symbol)
        .value("samples", "", Rule::Sum)
        .value("time", "ns", Rule::Sum),
    files: Schema::new("files", Domain::Application)
        .key("path", KeyKind::Symbol)
        .value("calls", "", Rule::Sum)
        .value("read", "bytes", Rule::Sum)
        .value("written", "bytes", Rule::Sum)
        .value("time", "ns", Rule::Sum),
    blocked: Schema::new("blocked time", Domain::Application).value("io", "ns", Rule::Sum).value("idle", "ns", Rule::Sum),
    transitions: Schema::new("call order", Domain::Communication)
        .key("from", KeyKind::Symbol)
        .key("from depth", KeyKind::Number)
        .key("to", KeyKind::Symbol)
        .key("to depth", KeyKind::Number)
        .key("gap class", KeyKind::Number)
        .value("count", "", Rule::Sum)
        .value("gap", "ns", Rule::Sum),
}

fn with_task_time(schema: Schema) -> Schema {
    let schema = schema.key("task", KeyKind::Symbol).value("calls", "", Rule::Sum);
    schema.value("compute", "ns", Rule::Sum).value("mpi", "ns", Rule::Sum)
}

fn with_call_stats(schema: Schema) -> Schema {
    schema.value("calls", "", Rule::Sum).value("time", "ns", Rule::Sum).value("bytes", "bytes", Rule::Sum)
}

fn with_samples(schema: Schema) -> Schema {
    schema.key("metric", KeyKind::Symbol).value("value", "", Rule::Gauge)
}

impl TableId {
    /// Returns the table's schema, or `None` if this version or this run does not have the table.
    pub fn schema(self, symbols: &Symbols) -> Option<&Schema> {
        match self {
            Self::Standard(position) => Self::standard_schema(position),
            Self::Collected(id) => symbols.schema(id),
        }
    }

    /// Returns the schema of the standard table at `position`, if there is one.
    pub fn standard_schema(position: usize) -> Option<&'static Schema> {
        STANDARD_SCHEMAS.get(position)
    }
}

impl FrameData {
    /// Returns the tables that have rows, in the order of their IDs.
    pub fn tables(&self) -> impl Iterator<Item = (TableId, &Shape, &dyn AnyTable)> {
        let standard = standard(self).into_iter().zip(&*STANDARD_SCHEMAS).enumerate();
        let standard = standard.map(|(at, (table, schema))| (TableId::Standard(at), &schema.shape, table));
        let collected = self.collected.iter();
        let collected = collected.map(|(&id, table)| (TableId::Collected(id), &**table.shape(), table as _));
        standard.chain(collected).filter(|(_, _, table)| table.row_count() > 0)
    }

    /// Replaces the rows of the standard table at `position` by those in `cells`. Returns `None` if there is no
    /// such table, or a cell is out of range.
    pub fn set_standard_rows(&mut self, position: usize, cells: &[u64]) -> Option<()> {
        standard_mut(self).get_mut(position)?.read_rows(cells)
    }

    /// Merges the rows in `cells` into the collected table `id`. Returns `None` if the shape has no value column.
    pub fn add_collected_rows(&mut self, id: SymbolId, shape: &Arc<Shape>, cells: &[u64]) -> Option<()> {
        let mut table = CollectedTable::new(shape.clone())?;
        table.read_rows(cells)?;
        self.collected.merge(&[(id, table)].into_iter().collect());
        Some(())
    }

    /// Calls `change` with the shape and the contents of every table.
    fn for_each_table_mut(&mut self, mut change: impl FnMut(&Shape, &mut dyn AnyTable)) {
        let standard = standard_mut(self).into_iter().zip(&*STANDARD_SCHEMAS);
        standard.for_each(|(table, schema)| change(&schema.shape, table));
        self.collected.values_mut().for_each(|table| change(&table.shape().clone(), table));
    }

    /// Replaces a cell of every row by `new(cell)`, at each of the positions that `select` finds in the table's
    /// shape. `new` must return a valid cell for the column.
    fn edit_cells(&mut self, select: impl Fn(&Shape, &mut Vec<usize>), new: impl Fn(u64) -> u64) {
        let (mut positions, mut cells) = (Vec::new(), Vec::new());
        self.for_each_table_mut(|shape, table| {
            positions.clear();
            if table.row_count() > 0 {
                select(shape, &mut positions);
            }
            if positions.is_empty() {
                return;
            }
            cells.clear();
            table.write_rows(&mut cells);
            let mut has_changed = false;
            for row in cells.chunks_exact_mut(shape.width()) {
                for &at in &positions {
                    let cell = new(row[at]);
                    has_changed |= std::mem::replace(&mut row[at], cell) != cell;
                }
            }
            if has_changed {
                let is_valid = table.read_rows(&cells).is_some();
                debug_assert!(is_valid, "an edited cell is out of range");
            }
        });
    }

    /// Replaces every symbol ID `id` by `new_id(id)`, to move the data into another table of symbols.
    pub fn renumber(&mut self, new_id: impl Fn(SymbolId) -> SymbolId) {
        self.edit_cells(
            |shape, positions| positions.extend(shape.keys_of_kind(KeyKind::Symbol)),
            |cell| u32::try_from(cell).map_or(SymbolId::NONE, |id| new_id(SymbolId(id))).0.into(),
        );
        self.collected.rewrite(|id, table| (new_id(id), table));
    }

    /// Replaces every amount that adds up, in the tables and in the frame's own times, by `new(amount)`.
    pub fn scale(&mut self, new: impl Fn(u64) -> u64) {
        (self.elapsed_ns, self.mpi_ns) = (new(self.elapsed_ns), new(self.mpi_ns));
        let sums = |shape: &Shape, positions: &mut Vec<usize>| {
            positions.extend(shape.values().filter(|(rule, _)| *rule == Rule::Sum).map(|(_, at)| at.start));
        };
        self.edit_cells(sums, new);
    }

    /// Replaces every timestamp `ns` by `new(ns)`.
    pub fn retime(&mut self, new: impl Fn(u64) -> u64) {
        self.span_ns.0 = self.span_ns.0.map(|(start, end)| (new(start), new(end)));
        if let Some(sample) = &mut self.steps.physical_time.0 {
            sample.at_ns = new(sample.at_ns);
        }
        let timestamps = |shape: &Shape, positions: &mut Vec<usize>| {
            positions.extend(shape.values().filter_map(|(rule, at)| match rule {
                Rule::Latest => Some(at.start),
                Rule::Gauge => Some(at.start + Gauge::TIME_CELL),
                Rule::Sum | Rule::Max => None,
            }));
        };
        self.edit_cells(timestamps, new);
    }

    /// Merges the rows of outdated patch boxes, once they far outnumber the current ones. Each goes into the
    /// current box of its patch, or into "other" if the patch has left the rank. Without this, merging the frames
    /// of a run that regrids often would save no memory.
    pub fn fold_old_patches(&mut self) {
        const ALWAYS_KEPT: usize = 32;
        let owned = || self.patches.iter().filter(|(patch, stats)| self.owns_patch_at_end(patch, stats));
        if self.patches.len() <= ALWAYS_KEPT || self.patches.len() <= ALWAYS_KEPT + 4 * owned().count() {
            return;
        }
        let present: HashMap<u64, Patch> = owned().map(|(patch, _)| (patch.id, patch.clone())).collect();
        self.patches.rewrite(|patch, stats| (present.get(&patch.id).cloned().unwrap_or(Patch::OTHER), stats));
        self.edit_cells(
            |shape, positions| positions.extend(shape.keys_of_kind(PATCH)),
            |id| if present.contains_key(&id) { id } else { Patch::OTHER.id },
        );
    }

    /// Returns the sum of `frames`, or `None` if there are none. Outdated patches are folded on the way.
    pub fn sum(frames: impl IntoIterator<Item = Self>) -> Option<Self> {
        frames.into_iter().reduce(|mut sum, next| {
            sum.merge(&next);
            sum.fold_old_patches();
            sum
        })
    }

    /// Estimates the size in memory and when encoded, in units of one small row.
    pub fn weight(&self) -> usize {
        8 + self.tables().map(|(_, shape, table)| table.row_count() * shape.row_weight()).sum::<usize>()
    }

    /// Frees the spare capacity of the tables.
    pub fn shrink_to_fit(&mut self) {
        self.for_each_table_mut(|_, table| table.shrink());
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_standard_schema_has_as_many_cells_as_its_rows() {
        for (position, schema) in STANDARD_SCHEMAS.iter().enumerate() {
            let (mut data, mut cells) = (FrameData::default(), Vec::new());
            let mut row = vec![0; schema.shape.width()];
            row[schema.shape.width() - 1] = u64::from(schema.shape.keys.is_empty());
            data.set_standard_rows(position, &row).unwrap();
            standard(&data)[position].write_rows(&mut cells);
            assert_eq!(cells.len(), schema.shape.width(), "{}", schema.name);
        }
    }
}
