//! The whole state in one file, which any number of ranks can go on from.
//!
//! It is 8-byte words: the step's number, and then each block's id and its cells.

use std::io::{Error, Result};
use std::path::Path;

use crate::block::{Block, CELLS, Key};
use crate::mesh::Blocks;

pub fn encode(step: i64, blocks: &Blocks) -> Vec<u8> {
    let cells = blocks
        .values()
        .flat_map(|block| [block.key.id()].into_iter().chain(block.values().map(f64::to_bits)));
    [step as u64].into_iter().chain(cells).flat_map(u64::to_le_bytes).collect()
}

/// A kill in the middle leaves the checkpoint before.
pub fn write(path: &Path, step: i64, blocks: &Blocks) -> Result<()> {
    let draft = path.with_added_extension("part");
    std::fs::write(&draft, encode(step, blocks))?;
    std::fs::rename(draft, path)
}

pub fn read(path: &Path) -> Result<(i64, Blocks)> {
    let foreign = || Error::other("this is no whole checkpoint of blast");
    let bytes = std::fs::read(path)?;
    let ([step, words @ ..], []) = bytes.as_chunks::<8>() else { return Err(foreign()) };
    let (records, []) = words.as_chunks::<{ 1 + CELLS.pow(3) as usize }>() else { return Err(foreign()) };
    let mut blocks = Blocks::new();
    for [id, values @ ..] in records {
        let key = Key::all().nth(u64::from_le_bytes(*id) as usize).ok_or_else(foreign)?;
        let block = blocks.entry(key).or_insert(Block::cold(key));
        key.cells().zip(values).for_each(|(cell, value)| block.set(cell, f64::from_le_bytes(*value)));
    }
    let is_nested = |key: Key| match key.parent() {
        None => blocks.contains_key(&key),
        Some(parent) => blocks.contains_key(&parent) || !blocks.contains_key(&key),
    };
    if Key::all().all(is_nested) { Ok((i64::from_le_bytes(*step), blocks)) } else { Err(foreign()) }
}
