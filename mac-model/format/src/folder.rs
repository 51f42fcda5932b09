//! A run's folder: one segment for each launch, and the snapshots of them all.

use std::collections::BTreeSet;
use std::ffi::OsStr;
use std::fs::{self, File};
use std::io::{ErrorKind, Write};
use std::path::{Path, PathBuf};

use crate::{Error, file_header};

#[derive(Clone, Debug, PartialEq)]
pub struct Segment {
    pub folder: PathBuf,
    /// Counts from 1.
    pub number: u32,
}

impl Segment {
    /// Creates the next segment of `folder`. The create is exclusive, so two jobs never share one.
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
                        file.write_all(&file_header()).inspect_err(|_| _ = fs::remove_file(segment.path()));
                    header.map_err(Error::io(segment.path()))?;
                    return Ok((segment, file));
                }
            }
        }
    }

    /// The segment of a folder with this number, or else its newest. A segment's file stands for itself.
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

    /// The segment whose file this is, going by its name.
    pub fn from_file_name(path: &Path) -> Option<Self> {
        let folder = path.parent().filter(|folder| *folder != Path::new("")).unwrap_or(Path::new("."));
        let number = number_in(path.file_name()?).filter(|_| !path.is_dir())?;
        Some(Self { folder: folder.into(), number })
    }

    /// Oldest first.
    pub fn all(folder: &Path) -> Result<Vec<Self>, Error> {
        Ok(numbers(folder)?.into_iter().map(|number| Self { folder: folder.into(), number }).collect())
    }

    pub fn path(&self) -> PathBuf {
        self.folder.join(format!("segment-{:03}.rankscope", self.number))
    }

    pub fn snapshots(&self) -> PathBuf {
        self.folder.join("snapshots")
    }
}

fn newest_number(folder: &Path) -> Result<Option<u32>, Error> {
    Ok(numbers(folder)?.pop_last())
}

fn numbers(folder: &Path) -> Result<BTreeSet<u32>, Error> {
    let entries = fs::read_dir(folder).map_err(Error::io(folder))?.flatten();
    Ok(entries.filter_map(|entry| number_in(&entry.file_name())).collect())
}

fn number_in(name: &OsStr) -> Option<u32> {
    let digits = name.to_str()?.strip_prefix("segment-")?.strip_suffix(".rankscope")?;
    digits.parse::<u32>().ok().filter(|&number| number < u32::MAX / 2)
}
