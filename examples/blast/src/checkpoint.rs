//! Saves the whole state in one file, from which a run with any number of ranks can restart.
//!
//! The file is a sequence of little-endian 8-byte words: the step's number, and then each block's ID and its cells.

use std::io::{Error, Result};
use std::path::Path;

use crate::block::{Block, CELLS, Key};
use crate::mesh::Blocks;

/// Returns the bytes of a checkpoint.
pub(crate) fn encode(step: i64, blocks: &Blocks) -> Vec<u8> {
    let cells = blocks
        .values()
        .flat_map(|block| [block.key.id()].into_iter().chain(block.values().map(f64::to_bits)));
    [step as u64].into_iter().chain(cells).flat_map(u64::to_le_bytes).collect()
}

/// Writes to a temporary file and renames it, so that a kill in the middle leaves the previous checkpoint intact.
pub(crate) fn write(path: &Path, step: i64, blocks: &Blocks) -> Result<()> {
    let temporary = path.with_added_extension("part");
    std::fs::write(&temporary, encode(step, blocks))?;
    std::fs::rename(temporary, path)
}

/// Returns the number of the step after which the checkpoint was saved, and all its blocks.
pub(crate) fn read(path: &Path) -> Result<(i64, Blocks)> {
    let invalid = || Error::other("this is no whole checkpoint of blast");
    let bytes = std::fs::read(path)?;
    let ([step, words @ ..], []) = bytes.as_chunks::<8>() else { return Err(invalid()) };
    let (records, []) = words.as_chunks::<{ 1 + CELLS.pow(3) as usize }>() else { return Err(invalid()) };
    let mut blocks = Blocks::new();
    for [id, values @ ..] in records {
        let key = Key::all().nth(u64::from_le_bytes(*id) as usize).ok_or_else(invalid)?;
        let block = blocks.entry(key).or_insert(Block::cold(key));
        key.cells().zip(values).for_each(|(cell, value)| block.set(cell, f64::from_le_bytes(*value)));
    }
    // Level 0 must be complete, and every finer block must have its parent.
    let is_consistent = |key: Key| match key.parent() {
        None => blocks.contains_key(&key),
        Some(parent) => blocks.contains_key(&parent) || !blocks.contains_key(&key),
    };
    if Key::all().all(is_consistent) { Ok((i64::from_le_bytes(*step), blocks)) } else { Err(invalid()) }
}
