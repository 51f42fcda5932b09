//! Finds a running job's segment again after the user has renamed its folder.

use std::fs::{self, File};
use std::os::fd::AsRawFd;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use crate::Segment;

/// A segment whose folder is held open. The folder's first name may be gone later, or be another job's.
pub struct TrackedSegment {
    original: Segment,
    /// `None` if the folder could not be opened. Its first name is then all that is known.
    folder: Option<File>,
}

impl TrackedSegment {
    pub fn open(segment: Segment) -> Self {
        Self { folder: File::open(&segment.folder).ok(), original: segment }
    }

    /// The segment under the name that it had when it was opened.
    pub fn original(&self) -> &Segment {
        &self.original
    }

    /// The segment under its present name. `None` if it was deleted, or moved to another file system.
    pub fn current(&self) -> Option<Segment> {
        let is_same = |path: &PathBuf| {
            let Some(folder) = &self.folder else { return true };
            let [held, named] = [folder.metadata(), fs::metadata(path)]
                .map(|metadata| metadata.ok().map(|metadata| (metadata.dev(), metadata.ino())));
            named.is_some() && named == held
        };
        let renamed = || fs::read_link(self.descriptor_link()?).ok().filter(is_same);
        let folder = Some(self.original.folder.clone()).filter(is_same).or_else(renamed)?;
        Some(Segment { folder, number: self.original.number }).filter(|segment| segment.path().exists())
    }

    /// A path of the segment's file that survives renames. It works in this process only, while `self` lives.
    pub fn stable_path(&self) -> PathBuf {
        let folder = self.descriptor_link().unwrap_or_else(|| self.original.folder.clone());
        Segment { folder, number: self.original.number }.path()
    }

    fn descriptor_link(&self) -> Option<PathBuf> {
        let descriptor = self.folder.as_ref()?.as_raw_fd();
        Some(Path::new("/proc/self/fd").join(descriptor.to_string())).filter(|link| link.exists())
    }
}
