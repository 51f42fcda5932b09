//! Finds a running job's segment, the file that it records to, after the user has renamed its folder.

use std::fs::{self, File};
use std::os::fd::AsRawFd;
use std::path::{Path, PathBuf};

use rankscope_log::OrLog;

use crate::open_segment::is_at;
use crate::segment::Segment;

/// A segment whose folder is held open, because the folder's original name may later be gone or be another job's.
pub struct TrackedSegment {
    original: Segment,
    /// It is `None` if the folder could not be opened. Only the original name is known then.
    folder: Option<File>,
}

impl TrackedSegment {
    /// Opens the segment's folder.
    pub fn open(segment: Segment) -> Self {
        Self { folder: File::open(&segment.folder).or_log("open the run's folder"), original: segment }
    }

    /// Returns the segment under the name that it had when it was opened.
    pub fn original(&self) -> &Segment {
        &self.original
    }

    /// Returns the segment under its current name, or `None` if it was deleted or moved to another file system.
    pub fn current(&self) -> Option<Segment> {
        let is_same = |path: &PathBuf| self.folder.as_ref().is_none_or(|folder| is_at(folder, path));
        let renamed = || fs::read_link(self.descriptor_link()?).ok().filter(is_same);
        let folder = Some(self.original.folder.clone()).filter(is_same).or_else(renamed)?;
        Some(Segment { folder, number: self.original.number }).filter(|segment| segment.path().exists())
    }

    /// Returns a path of the segment's file that survives renames. It works only in this process, while `self`
    /// lives.
    pub fn stable_path(&self) -> PathBuf {
        let folder = self.descriptor_link().unwrap_or_else(|| self.original.folder.clone());
        Segment { folder, number: self.original.number }.path()
    }

    fn descriptor_link(&self) -> Option<PathBuf> {
        let descriptor = self.folder.as_ref()?.as_raw_fd();
        Some(Path::new("/proc/self/fd").join(descriptor.to_string())).filter(|link| link.exists())
    }
}
