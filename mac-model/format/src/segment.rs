//! Finds and creates the segments in a run's folder.
//!
//! Each launch of a job writes one segment, `segment-NNN.rankscope`. The images of all launches share the subfolder
//! `snapshots`.

use std::collections::BTreeSet;
use std::ffi::OsStr;
use std::fs::{self, File};
use std::io::{ErrorKind, Write};
use std::path::{Path, PathBuf};

use rankscope_log::OrLog;

use crate::error::Error;
use crate::framing::file_header;

/// The location of one launch's recording.
#[derive(Clone, Debug, PartialEq)]
pub struct Segment {
    /// The run's folder.
    pub folder: PathBuf,
    /// The number of the launch, counted from 1.
    pub number: u32,
}

impl Segment {
    /// Creates the next segment of `folder`, and writes its header. The create is exclusive, so two jobs never
    /// share a segment.
    pub fn claim(folder: &Path) -> Result<(Self, File), Error> {
        fs::create_dir_all(folder).map_err(Error::io(folder))?;
        // The application may change directory later.
        let folder = folder.canonicalize().map_err(Error::io(folder))?;
        let mut segment = Self { number: newest_number(&folder)?.unwrap_or(0), folder };
        loop {
            segment.number += 1;
            match File::create_new(segment.path()) {
                Err(error) if error.kind() == ErrorKind::AlreadyExists => {}
                created => {
                    let mut file = created.map_err(Error::io(segment.path()))?;
                    // On a full disk, an empty segment would hide the launch before it.
                    let header =
                        file.write_all(&file_header()).inspect_err(|_| remove_if_present(&segment.path()));
                    header.map_err(Error::io(segment.path()))?;
                    return Ok((segment, file));
                }
            }
        }
    }

    /// Finds the segment with this `number` in the folder `path`, or the newest if `number` is `None`. If `path`
    /// names a segment's file, that is the segment.
    pub fn find(path: &Path, number: Option<u32>) -> Result<Self, Error> {
        let named = Self::from_file_name(path);
        let (folder, number) = named.as_ref().map_or((path, number), |it| (&it.folder, Some(it.number)));
        let newest = if folder.is_file() { None } else { newest_number(folder)? };
        let newest = newest.ok_or_else(|| Error::NoRecording(folder.into()))?;
        let segment = Self { folder: folder.into(), number: number.unwrap_or(newest) };
        if !segment.path().exists() {
            return Err(Error::NoSuchSegment { folder: segment.folder, wanted: segment.number, newest });
        }
        Ok(segment)
    }

    /// Returns the segment that `path` names, if it has the form of a segment's file name.
    fn from_file_name(path: &Path) -> Option<Self> {
        let folder = path.parent().filter(|folder| *folder != Path::new("")).unwrap_or(Path::new("."));
        let number = number_in(path.file_name()?).filter(|_| !path.is_dir())?;
        Some(Self { folder: folder.into(), number })
    }

    /// Returns the segments of `folder`, oldest first.
    pub fn all(folder: &Path) -> Result<Vec<Self>, Error> {
        Ok(segment_numbers(folder)?
            .into_iter()
            .map(|number| Self { folder: folder.into(), number })
            .collect())
    }

    /// Returns the path of the segment's file.
    pub fn path(&self) -> PathBuf {
        self.folder.join(format!("segment-{:03}.rankscope", self.number))
    }

    /// Returns the folder for the run's images.
    pub fn snapshots(&self) -> PathBuf {
        self.folder.join("snapshots")
    }
}

/// Removes a file of the run's folder. A failure is only logged, and a missing file is no failure.
pub fn remove_if_present(path: &Path) {
    if let Err(error) = fs::remove_file(path)
        && error.kind() != ErrorKind::NotFound
    {
        rankscope_log::debug(format_args!("cannot remove {}: {error}", path.display()));
    }
}

fn newest_number(folder: &Path) -> Result<Option<u32>, Error> {
    Ok(segment_numbers(folder)?.pop_last())
}

fn segment_numbers(folder: &Path) -> Result<BTreeSet<u32>, Error> {
    let entries = fs::read_dir(folder).map_err(Error::io(folder))?;
    let entries = entries.filter_map(|entry| entry.or_log(format_args!("list {}", folder.display())));
    Ok(entries.filter_map(|entry| number_in(&entry.file_name())).collect())
}

/// Returns the number in a segment's file name. Huge numbers are ignored, so that counting on cannot overflow.
fn number_in(name: &OsStr) -> Option<u32> {
    let digits = name.to_str()?.strip_prefix("segment-")?.strip_suffix(".rankscope")?;
    digits.parse::<u32>().ok().filter(|&number| number < u32::MAX / 2)
}
