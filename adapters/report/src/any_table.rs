//! Puts the rows of any table of measurements into words, from the table's schema alone.

use rankscope_model::any_table::AnyTable;
use rankscope_model::application::Patch;
use rankscope_model::schema::{Entity, KeyKind, Schema, Shape, Value};
use rankscope_model::symbols::{Symbol, SymbolId};
use rankscope_model::text::ranges;
use rankscope_store::run::Run;

/// A larger group of ranks is described by its size and its first members.
const MAX_LISTED_MEMBERS: usize = 64;

/// One row of a table. Its lists follow the key and value columns of the schema.
pub(crate) struct Row<'a> {
    pub keys: Vec<String>,
    /// Each value with its unit.
    pub values: Vec<(Value, &'a str)>,
}

/// Returns the cells of `table`, row after row. There are none unless `schema` describes the table's `shape`, as it
/// always does in an undamaged recording.
pub(crate) fn cells(schema: &Schema, shape: &Shape, table: &dyn AnyTable) -> Vec<u64> {
    let mut cells = Vec::new();
    let names = [schema.key_names.len(), schema.value_names.len()];
    if *shape == schema.shape && names == [shape.keys.len(), shape.rules.len()] {
        table.write_rows(&mut cells);
    }
    cells
}

/// Returns the rows of `table`, which has this `shape`.
pub(crate) fn rows<'a>(
    run: &'a Run,
    schema: &'a Schema,
    shape: &Shape,
    table: &dyn AnyTable,
) -> Vec<Row<'a>> {
    cells(schema, shape, table)
        .chunks_exact(shape.width())
        .map(|cells| Row::new(run, schema, cells))
        .collect()
}

impl<'a> Row<'a> {
    /// Describes the `cells` of one row.
    pub(crate) fn new(run: &'a Run, schema: &'a Schema, cells: &[u64]) -> Self {
        let (shape, symbol) = (&schema.shape, |cell: u64| SymbolId(cell.try_into().unwrap_or(0)));
        let key = |(&kind, &cell): (&KeyKind, &u64)| match kind {
            KeyKind::Symbol => describe(run, symbol(cell)),
            KeyKind::Real => f64::from_bits(cell).to_string(),
            KeyKind::Entity(Entity::Patch) if cell == Patch::OTHER.id => "other".into(),
            KeyKind::Number | KeyKind::Entity(_) => cell.to_string(),
        };
        // In a table whose rows are metrics, each row has its metric's unit.
        let metric =
            shape.keys_of_kind(KeyKind::Symbol).find_map(|at| run.symbols.descriptor(symbol(cells[at])));
        let units =
            schema.value_names.iter().map(|(_, unit)| metric.map_or(unit, |metric| &metric.unit).as_str());
        let values = shape.values().map(|(rule, at)| rule.value(&cells[at]));
        Self { keys: shape.keys.iter().zip(cells).map(key).collect(), values: values.zip(units).collect() }
    }
}

fn describe(run: &Run, id: SymbolId) -> String {
    match run.symbols.get(id) {
        Symbol::Group(members) => {
            let mut first = Vec::from_iter(members.iter().take(MAX_LISTED_MEMBERS));
            first.sort_unstable();
            let more = (members.count() > first.len() as u64)
                .then(|| format!(" and more, {} in all", members.count()));
            format!("ranks {}{}", ranges(&first), more.unwrap_or_default())
        }
        Symbol::Task { reported: true, .. } => format!("{} (reported)", run.symbols.name(id)),
        _ => run.call_site(id).unwrap_or_else(|| run.symbols.name(id)),
    }
}
