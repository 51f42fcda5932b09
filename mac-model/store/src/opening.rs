//! Opens a segment, the file of one launch, from its index and the records that are newer than the index.
//!
//! The ranks are read in blocks, on all cores. Only their totals are read: a frame, which is what a rank did over a
//! range of steps, stays in the file until it is asked for. An index that is missing, damaged or far behind is
//! written again for the next reader.

use std::io::ErrorKind;
use std::ops::ControlFlow;
use std::path::Path;
use std::sync::Arc;

use rankscope_format::index_file::IndexFile;
use rankscope_format::{Error, OpenSegment};
use rankscope_history::FrameFile;
use rankscope_history::index::{self, Block, NewIndex, Update, UpdateError};
use rankscope_log::{OrLog, debug};
use rankscope_model::record::Record;

use crate::parallel;
use crate::progress::Progress;
use crate::run::Run;

/// Each thread works on about this many blocks before their results are collected. That bounds the memory for the
/// results.
const BLOCKS_PER_THREAD: usize = 16;

/// Replaces the contents of `run` by what the segment at `path` adds up to. Returns the open file, and the offset
/// from which its records have yet to be applied: the end of the file, or a record that is cut short or damaged.
pub(crate) fn open(path: &Path, run: &mut Run, progress: &Progress) -> Result<(Arc<FrameFile>, u64), Error> {
    match open_current_file(path, run, progress) {
        // On a network file system, a file cannot be read any more once rank 0 has replaced it by a compacted copy.
        Err(Error::Io { cause, .. }) if cause.kind() == ErrorKind::StaleNetworkFileHandle => {
            open_current_file(path, run, progress)
        }
        result => result,
    }
}

fn open_current_file(
    path: &Path,
    run: &mut Run,
    progress: &Progress,
) -> Result<(Arc<FrameFile>, u64), Error> {
    let file = Arc::new(FrameFile::new(OpenSegment::open(path)?));
    let had_index = IndexFile::exists(&file.segment);
    let index = had_index.then(|| IndexFile::open(&file.segment));
    let outreaches = matches!(&index, Some(Err(error)) if error.kind() == ErrorKind::FileTooLarge);
    let index = index.and_then(|index| index.or_log(format_args!("use the index of {}", path.display())));
    let (mut index, mut end) = (index, file.segment.bytes());
    loop {
        let (index_bytes, covered) = index.as_ref().map_or((0, 0), |it| (it.bytes(), it.covered_bytes()));
        progress.start(index_bytes + 2 * end.saturating_sub(covered));
        let advance = |bytes| {
            progress.advance(bytes);
            ControlFlow::Continue(())
        };
        let loaded = Update::new(&file, index.as_ref(), end, &advance).and_then(|update| {
            // Rank 0 may be about to index a running job, so a reader does that only if it is far behind.
            let (new_bytes, has_ended) = (update.end().saturating_sub(covered), update.reaches_end_of_run()?);
            let is_behind =
                index::is_due(index_bytes, if has_ended { new_bytes } else { new_bytes / 2 }, has_ended);
            // The old index of a damaged or cut segment may be all that is left of its later records. The folder of an older
            // version's recording is left as it is.
            let is_cut = outreaches && update.end() < end;
            let is_intact = end == file.segment.bytes() && !update.ends_at_damage() && !is_cut;
            let is_wanted = is_intact
                && file.segment.is_current_version()
                && (is_behind || (had_index && index.is_none()));
            let new_index = is_wanted.then(|| NewIndex::start(&update).or_log("begin an index")).flatten();
            load(&update, &file, new_index, run)?;
            Ok(update.end())
        });
        match loaded {
            Ok(offset) => return Ok((file, offset)),
            Err(error @ UpdateError::Index(_)) => {
                debug(format_args!("{}: {error}", path.display()));
                index = None;
            }
            Err(UpdateError::Batch(offset)) => end = offset,
            // A damaged index can name any place in the segment.
            Err(UpdateError::Io(_)) if index.is_some() => index = None,
            Err(UpdateError::Io(cause)) => return Err(Error::io(path)(cause)),
        }
    }
}

/// Loads all that `update` covers into `run`, and writes it to `new_index` too. A failure to write is only logged.
fn load(
    update: &Update,
    file: &Arc<FrameFile>,
    mut new_index: Option<NewIndex>,
    run: &mut Run,
) -> Result<(), UpdateError> {
    run.clear();
    update.launch().into_iter().for_each(|launch| run.apply(Record::Launch(launch.clone())));
    run.symbols = update.old_symbols()?;
    for part in parallel::map(update.old_overview(), |read| read()) {
        run.overview.absorb(part?);
    }
    let (source, is_one_block) =
        (Arc::new((file.clone(), run.retention.clone())), update.blocks().len() <= 1);
    let (mut histories, mut first_malformed) = (Vec::with_capacity(update.max_ranks()), None);
    for numbers in
        update.blocks().chunks(if is_one_block { 1 } else { BLOCKS_PER_THREAD * parallel::threads() })
    {
        let blocks = parallel::map(numbers, |&number| update.load_block(number));
        let mut blocks = blocks.into_iter().collect::<Result<Vec<_>, _>>()?;
        blocks.iter_mut().try_for_each(|block| update.add_symbols(block, &mut run.symbols))?;
        if is_one_block {
            update.add_only_block(&mut blocks[0], &run.symbols, &mut run.overview)?;
        } else {
            for overview in parallel::map(&mut blocks, |block| update.add_one_of_several(block, &run.symbols))
            {
                match overview {
                    // The other blocks are read too, so that one more attempt is enough.
                    Err(UpdateError::Batch(at)) => {
                        first_malformed = Some(at.min(first_malformed.unwrap_or(at)))
                    }
                    overview => run.overview.absorb(overview?),
                }
            }
        }
        new_index = new_index.and_then(|mut index| {
            let mut encoded = parallel::map(&blocks, Block::encode).into_iter();
            encoded.try_for_each(|block| index.add_block(&block?)).or_log("write an index").map(|()| index)
        });
        histories.extend(blocks.into_iter().flat_map(|block| block.into_histories(&source)));
    }
    if let Some(offset) = first_malformed {
        return Err(UpdateError::Batch(offset));
    }
    if !is_one_block {
        run.overview.trim();
    }
    new_index.and_then(|index| index.finish(&run.symbols, &run.overview).or_log("finish an index"));
    run.set_histories(histories.into_iter().collect());
    update.for_each_record(|record| run.apply(record))
}
