//! The tables that collectors have added to the recording, in text and JSON. There is no code for any one of them,
//! so those of a later version are shown too.
//!
//! A *slice* is each rank's data, summed over a range of steps.

use std::collections::BTreeMap;

use rankscope_model::frame::FrameData;
use rankscope_model::gpu_load::GpuTables;
use rankscope_model::schema::{Schema, Value};
use rankscope_model::symbols::SymbolId;
use rankscope_model::text::quantity;
use rankscope_store::run::Run;
use rankscope_store::slice::Slice;
use serde_json::{Map, json};

use crate::any_table::{self, Row};
use crate::table::{Table, first_rows};

/// Returns an integer, or the mean of a gauge if it has samples.
fn amount(value: Value) -> Option<f64> {
    match value {
        Value::Integer(integer) => Some(integer as f64),
        Value::Gauge(gauge) => gauge.mean(),
    }
}

fn column_names(schema: &Schema) -> impl Iterator<Item = &String> {
    schema.key_names.iter().chain(schema.value_names.iter().map(|(name, _)| name))
}

/// Returns the JSON's `tables` of one rank: the rows of each table by its name, each as an object of its columns.
pub(super) fn entries(run: &Run, data: &FrameData) -> BTreeMap<String, Vec<Map<String, serde_json::Value>>> {
    let mut tables: BTreeMap<String, Vec<_>> = BTreeMap::new();
    for (&id, table) in data.collected.iter() {
        let Some(schema) = run.symbols.schema(id) else { continue };
        let value =
            |(value, _)| if let Value::Integer(exact) = value { json!(exact) } else { json!(amount(value)) };
        let object = |Row { keys, values }| {
            let cells = keys.into_iter().map(Into::into).chain(values.into_iter().map(value));
            column_names(schema).cloned().zip(cells).collect()
        };
        let rows = any_table::rows(run, schema, table.shape(), table);
        tables.entry(schema.name.clone()).or_default().extend(rows.into_iter().map(object));
    }
    tables
}

/// Formats each collected table, with a line for each row of each rank.
pub(super) fn in_words(run: &Run, slice: &Slice, max_rows: usize) -> Vec<Table> {
    let format = |id: SymbolId| {
        let schema = run.symbols.schema(id)?;
        let (greatest, count) = greatest_rows(slice, id, schema, max_rows)?;
        let line = |(rank, cells): (u32, Vec<u64>)| {
            let Row { keys, values } = Row::new(run, schema, &cells);
            let values = values
                .into_iter()
                .map(|(value, unit)| amount(value).map_or(String::new(), |it| quantity(it, unit)));
            [format!("rank {rank}")].into_iter().chain(keys).chain(values).collect()
        };
        let header: Vec<&str> =
            [&schema.name].into_iter().chain(column_names(schema)).map(String::as_str).collect();
        first_rows(&schema.name, &header, Vec::from_iter(greatest.into_iter().map(line)), count)
    };
    // The GPUs have a table of their own, with their names.
    let gpus = GpuTables::find(&run.symbols).map(|tables| [tables.load, tables.users]);
    let ids = (0..run.symbols.all().len() as u32).map(SymbolId);
    ids.filter(|id| gpus.is_none_or(|gpus| !gpus.contains(id))).filter_map(format).collect()
}

/// A row's cells, with the rank that recorded it.
type RankRow = (u32, Vec<u64>);

/// Returns the `max_rows` rows of a table that are greatest in its first value column, and the number of all rows.
fn greatest_rows(
    slice: &Slice,
    id: SymbolId,
    schema: &Schema,
    max_rows: usize,
) -> Option<(Vec<RankRow>, usize)> {
    let (rule, column) = schema.shape.values().next()?;
    let size = |cells: &[u64]| amount(rule.value(&cells[column.clone()])).unwrap_or(f64::NEG_INFINITY);
    let (mut greatest, mut count): (Vec<RankRow>, _) = (Vec::new(), 0);
    for (&rank, table) in slice.ranks.iter().filter_map(|(rank, data)| Some((rank, data.collected.get(&id)?)))
    {
        for cells in any_table::cells(schema, table.shape(), table).chunks_exact(schema.shape.width()) {
            count += 1;
            let place = greatest.partition_point(|(_, kept)| size(kept) >= size(cells));
            if place < max_rows {
                greatest.insert(place, (rank, cells.into()));
                greatest.truncate(max_rows);
            }
        }
    }
    Some((greatest, count))
}
