//! The patches as a VTK unstructured grid: a cell for each, in physical coordinates, with every metric.

use std::collections::BTreeSet;
use std::fmt::Display;
use std::io::Write;

use rankscope_analysis::patches::{Origin, PatchValue, project};
use rankscope_model::application::Patch;
use rankscope_model::metric::Metric;
use rankscope_model::text::printable;
use rankscope_store::run::Run;
use rankscope_store::slice::Slice;

use super::error::{Result, refuse};

/// VTK's line, pixel and voxel, by the number of axes less one. Their corners count up x first.
const CELL_TYPES: [u8; 3] = [3, 8, 11];

fn corners(patch: &Patch) -> impl ExactSizeIterator<Item = [f64; 3]> {
    let at =
        |corner: usize, axis: usize| patch.bounds.get(axis).map_or(0.0, |ends| ends[corner >> axis & 1].0);
    (0..1 << patch.bounds.len()).map(move |corner| [0, 1, 2].map(|axis| at(corner, axis)))
}

fn array(
    out: &mut impl Write,
    (kind, name): (&str, &str),
    more: &str,
    values: impl IntoIterator<Item = impl Display>,
) -> std::io::Result<()> {
    let escapes = [("&", "&amp;"), ("<", "&lt;"), (">", "&gt;"), ("\"", "&quot;")];
    let name = printable(name).replace(['\u{fffe}', '\u{ffff}'], "\u{fffd}");
    let name = escapes.iter().fold(name, |name, (sign, escape)| name.replace(sign, escape));
    writeln!(out, r#"<DataArray type="{kind}" Name="{name}"{more} format="ascii">"#)?;
    values.into_iter().try_for_each(|value| writeln!(out, "{value}"))?;
    writeln!(out, "</DataArray>")
}

/// Writes a `.vtu` file of the patches in `slice`. Refuses a run whose patches have no coordinates.
pub fn vtk(run: &Run, slice: &Slice, out: &mut impl Write) -> Result<()> {
    let held: Vec<PatchValue> = project(&run.symbols, slice, Metric::Compute, Vec::new).patches;
    let is_placed = !held.is_empty() && held.iter().all(|it| !it.patch.bounds.is_empty());
    if !is_placed {
        return refuse("the run holds no patches here; a program gives them with the set_patches hook");
    }
    let patches = || held.iter().map(|it| it.patch);
    let points: usize = patches().map(|patch| corners(patch).len()).sum();

    writeln!(out, r#"<?xml version="1.0" encoding="UTF-8"?>"#)?;
    writeln!(out, r#"<VTKFile type="UnstructuredGrid" version="0.1" byte_order="LittleEndian">"#)?;
    writeln!(out, "<UnstructuredGrid>\n<FieldData>")?;
    // By this, ParaView shows it with the simulation's own output for that time.
    if let Some(time) = slice.steps().physical_time.0 {
        array(out, ("Float64", "TimeValue"), r#" NumberOfTuples="1""#, [time.value.0])?;
    }
    writeln!(
        out,
        "</FieldData>\n<Piece NumberOfPoints=\"{points}\" NumberOfCells=\"{}\">\n<Points>",
        held.len()
    )?;
    let places = patches().flat_map(corners).map(|[x, y, z]| format!("{x:?} {y:?} {z:?}"));
    array(out, ("Float64", "Points"), r#" NumberOfComponents="3""#, places)?;
    writeln!(out, "</Points>\n<Cells>")?;
    array(out, ("Int64", "connectivity"), "", 0..points)?;
    let ends = patches().scan(0, |end, patch| {
        *end += corners(patch).len();
        Some(*end)
    });
    array(out, ("Int64", "offsets"), "", ends)?;
    array(out, ("UInt8", "types"), "", patches().map(|patch| CELL_TYPES[patch.bounds.len() - 1]))?;
    writeln!(out, "</Cells>\n<CellData>")?;
    array(out, ("UInt64", "patch"), "", patches().map(|patch| patch.id))?;
    array(out, ("UInt32", "rank"), "", held.iter().map(|it| it.owner))?;
    array(out, ("UInt32", "level"), "", patches().map(|patch| patch.level))?;
    array(out, ("UInt64", "cells"), "", patches().map(|patch| patch.cells))?;
    metrics(run, slice, out)?;
    Ok(writeln!(out, "</CellData>\n</Piece>\n</UnstructuredGrid>\n</VTKFile>")?)
}

fn metrics(run: &Run, slice: &Slice, out: &mut impl Write) -> std::io::Result<()> {
    let (symbols, mut names) =
        (&run.symbols, BTreeSet::from(["patch", "rank", "level", "cells"].map(String::from)));
    for metric in Metric::all(symbols) {
        let projection = project(symbols, slice, metric, Vec::new);
        let owners = (projection.origin == Origin::Owner).then(|| slice.by_rank(symbols, metric));
        let mut name = format!("{}{}", if owners.is_some() { "owner's " } else { "" }, metric.name(symbols));
        name.extend(
            Some(metric.unit(symbols)).filter(|unit| !unit.is_empty()).map(|unit| format!(" [{unit}]")),
        );
        // A reader keeps one array of each name.
        while !names.insert(name.clone()) {
            name.push('_');
        }
        let value = |patch: &PatchValue| match &owners {
            Some(owners) => owners.get(&patch.owner).copied().unwrap_or(f64::NAN),
            None => patch.value.into(),
        };
        array(out, ("Float64", &name), "", projection.patches.iter().map(|it| format!("{:?}", value(it))))?;
    }
    Ok(())
}
