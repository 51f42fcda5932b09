//! Exports the patches, which are the blocks of the program's mesh, as a VTK unstructured grid for ParaView or VisIt.
//!
//! Each patch becomes one cell in physical coordinates, and each metric becomes an array of cell data.
//!
//! A *slice* is each rank's data, summed over a range of steps.

use std::collections::BTreeSet;
use std::fmt::Display;
use std::io::Write;

use rankscope_analysis::projection::{Origin, PatchValue, project};
use rankscope_model::application::Patch;
use rankscope_model::metric::Metric;
use rankscope_model::text::printable;
use rankscope_store::run::Run;
use rankscope_store::slice::Slice;

use super::error::{Result, refuse};

/// The VTK cell types of a patch with 1, 2 and 3 axes: line, pixel and voxel.
const CELL_TYPES: [u8; 3] = [3, 8, 11];

/// Returns the corners of a patch in the order that its VTK cell type needs, with x changing fastest.
fn corners(patch: &Patch) -> impl ExactSizeIterator<Item = [f64; 3]> {
    // Bit `axis` of a corner's number picks the lower or the upper end along that axis.
    let coordinate =
        |corner: usize, axis: usize| patch.bounds.get(axis).map_or(0.0, |ends| ends[corner >> axis & 1].0);
    (0..1 << patch.bounds.len()).map(move |corner| [0, 1, 2].map(|axis| coordinate(corner, axis)))
}

/// Writes one `DataArray` element, with one value on each line. `attributes` is empty or starts with a space.
fn write_array(
    out: &mut impl Write,
    (kind, name): (&str, &str),
    attributes: &str,
    values: impl IntoIterator<Item = impl Display>,
) -> std::io::Result<()> {
    // XML needs these characters escaped, and does not allow U+FFFE or U+FFFF at all.
    let escapes = [("&", "&amp;"), ("<", "&lt;"), (">", "&gt;"), ("\"", "&quot;")];
    let name = printable(name).replace(['\u{fffe}', '\u{ffff}'], "\u{fffd}");
    let name = escapes.iter().fold(name, |name, (sign, escape)| name.replace(sign, escape));
    writeln!(out, r#"<DataArray type="{kind}" Name="{name}"{attributes} format="ascii">"#)?;
    values.into_iter().try_for_each(|value| writeln!(out, "{value}"))?;
    writeln!(out, "</DataArray>")
}

/// Writes a `.vtu` file of the patches in `slice`. Refuses a run whose patches have no coordinates.
pub fn vtk(run: &Run, slice: &Slice, out: &mut impl Write) -> Result<()> {
    let values: Vec<PatchValue> = project(&run.symbols, slice, Metric::Compute, Vec::new).patches;
    let has_coordinates = !values.is_empty() && values.iter().all(|value| !value.patch.bounds.is_empty());
    if !has_coordinates {
        return refuse(
            "the run has no patches in these steps; a program declares them with the set_patches hook",
        );
    }
    let patches = || values.iter().map(|value| value.patch);
    let points: usize = patches().map(|patch| corners(patch).len()).sum();

    writeln!(out, r#"<?xml version="1.0" encoding="UTF-8"?>"#)?;
    writeln!(out, r#"<VTKFile type="UnstructuredGrid" version="0.1" byte_order="LittleEndian">"#)?;
    writeln!(out, "<UnstructuredGrid>\n<FieldData>")?;
    // ParaView uses `TimeValue` to show the file together with the simulation's own output for that time.
    // `physical_time.0` is the latest simulated time, if the program gave one.
    if let Some(time) = slice.steps().physical_time.0 {
        write_array(out, ("Float64", "TimeValue"), r#" NumberOfTuples="1""#, [time.value.0])?;
    }
    writeln!(
        out,
        "</FieldData>\n<Piece NumberOfPoints=\"{points}\" NumberOfCells=\"{}\">\n<Points>",
        values.len()
    )?;
    let coordinates = patches().flat_map(corners).map(|[x, y, z]| format!("{x:?} {y:?} {z:?}"));
    write_array(out, ("Float64", "Points"), r#" NumberOfComponents="3""#, coordinates)?;
    writeln!(out, "</Points>\n<Cells>")?;
    write_array(out, ("Int64", "connectivity"), "", 0..points)?;
    let ends = patches().scan(0, |end, patch| {
        *end += corners(patch).len();
        Some(*end)
    });
    write_array(out, ("Int64", "offsets"), "", ends)?;
    write_array(out, ("UInt8", "types"), "", patches().map(|patch| CELL_TYPES[patch.bounds.len() - 1]))?;
    writeln!(out, "</Cells>\n<CellData>")?;
    write_array(out, ("UInt64", "patch"), "", patches().map(|patch| patch.id))?;
    write_array(out, ("UInt32", "rank"), "", values.iter().map(|value| value.owner))?;
    write_array(out, ("UInt32", "level"), "", patches().map(|patch| patch.level))?;
    write_array(out, ("UInt64", "cells"), "", patches().map(|patch| patch.cells))?;
    write_metrics(run, slice, out)?;
    Ok(writeln!(out, "</CellData>\n</Piece>\n</UnstructuredGrid>\n</VTKFile>")?)
}

/// Writes an array for each metric, with a value for each patch. Its name ends with the unit in brackets.
fn write_metrics(run: &Run, slice: &Slice, out: &mut impl Write) -> std::io::Result<()> {
    let (symbols, mut names) =
        (&run.symbols, BTreeSet::from(["patch", "rank", "level", "cells"].map(String::from)));
    // Sampled functions are left out, as there can be thousands.
    let is_written = |metric: &Metric| match metric {
        Metric::Sampled(_) => false,
        Metric::Io | Metric::Idle => slice.by_rank(symbols, *metric).values().any(|&ns| ns > 0.0),
        _ => true,
    };
    for metric in Metric::all(symbols).into_iter().filter(is_written) {
        let projection = project(symbols, slice, metric, Vec::new);
        // A metric that is measured per rank gives each patch its owner's value. That is read from the ranks'
        // data, because the projection's values have only single precision.
        let owners = (projection.origin == Origin::Owner).then(|| slice.by_rank(symbols, metric));
        let mut name = format!("{}{}", if owners.is_some() { "owner's " } else { "" }, metric.name(symbols));
        name.extend(
            Some(metric.unit(symbols)).filter(|unit| !unit.is_empty()).map(|unit| format!(" [{unit}]")),
        );
        // VTK readers keep only one array of each name, so a duplicate gets underscores appended.
        while !names.insert(name.clone()) {
            name.push('_');
        }
        let value_of = |patch: &PatchValue| match &owners {
            Some(owners) => owners.get(&patch.owner).copied().unwrap_or(f64::NAN),
            None => patch.value.into(),
        };
        write_array(
            out,
            ("Float64", &name),
            "",
            projection.patches.iter().map(|patch| format!("{:?}", value_of(patch))),
        )?;
    }
    Ok(())
}
