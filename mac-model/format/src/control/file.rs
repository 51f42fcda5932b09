//! The control file, `segment-NNN.orders`. Controllers append steering messages to it, and rank 0 reads and empties
//! it.
//!
//! The file is opened again and locked for each use. On a network file system that is what refreshes the cache, and
//! appends from two hosts would otherwise overwrite each other. A controller is a viewer or `rankscope control`. A
//! segment is the file that one launch (one start of the job) records to.

use std::fs::{self, File, TryLockError};
use std::io::{self, ErrorKind, Read, Write};
use std::os::unix::fs::{MetadataExt, OpenOptionsExt};
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use rankscope_model::limits::CONTROL_FILE_BYTES;

use super::ControlMessage;
use crate::segment::{Segment, remove_if_present};

/// How long a controller waits for the file's lock.
const LOCK_TIMEOUT: Duration = Duration::from_secs(2);

/// The control file of one launch.
pub struct ControlFile {
    path: PathBuf,
    /// The user ID of the run, as the file system reports it.
    owner: u32,
}

/// The contents that were taken out of the control file.
#[derive(Debug, Default, PartialEq)]
pub struct ControlMessages {
    /// The valid messages, oldest first.
    pub messages: Vec<ControlMessage>,
    /// Whether the file also held something else, or was above its size limit.
    pub had_invalid_text: bool,
}

impl ControlFile {
    /// Creates the control file of `segment`, replacing one that an earlier run has left.
    pub fn create(segment: &Segment) -> io::Result<Self> {
        let path = Self::path_of(segment);
        // If the old file cannot be removed, the exclusive create reports that.
        remove_if_present(&path);
        let file = File::options().write(true).create_new(true).mode(0o600).open(&path)?;
        Ok(Self { path, owner: file.metadata()?.uid() })
    }

    /// Returns the path of the control file of `segment`.
    pub fn path_of(segment: &Segment) -> PathBuf {
        segment.path().with_extension("orders")
    }

    /// Appends a message for the run that writes `segment`. The error is a message for the user.
    pub fn send(segment: &Segment, message: &ControlMessage) -> Result<(), String> {
        let path = Self::path_of(segment);
        let posted = fs::metadata(segment.path())
            .and_then(|recording| Self { path: path.clone(), owner: recording.uid() }.append(message));
        posted.map_err(|error| match error.kind() {
            ErrorKind::NotFound => "the run accepts no commands: it has ended".into(),
            ErrorKind::PermissionDenied => format!("only the run's owner can steer it ({})", path.display()),
            _ => format!("{}: {error}", path.display()),
        })
    }

    /// Returns whether the control file of `segment` exists and holds messages that the run has not read yet.
    pub fn has_messages(segment: &Segment) -> bool {
        open(&Self::path_of(segment)).and_then(|file| file.metadata()).is_ok_and(|file| file.len() > 0)
    }

    fn append(&self, message: &ControlMessage) -> io::Result<()> {
        // The leading line end separates the message from a partial line that a killed controller may have left.
        let line = format!("\n{}\n", message.to_line());
        let limit = CONTROL_FILE_BYTES >> 10;
        if line.len() > CONTROL_FILE_BYTES {
            return Err(io::Error::other(format!("the command is longer than the limit of {limit} KiB")));
        }
        with_lock(&self.open_trusted()?, LOCK_TIMEOUT, |mut file| {
            if file.metadata()?.len() + line.len() as u64 > CONTROL_FILE_BYTES as u64 {
                return Err(io::Error::other(format!(
                    "it is full, at {limit} KiB; the run is not reading it"
                )));
            }
            file.write_all(line.as_bytes())
        })
    }

    /// Reads and empties the file. While a controller holds the lock, it returns nothing instead of waiting.
    pub fn take_messages(&self) -> io::Result<ControlMessages> {
        let (file, mut bytes) = (self.open_trusted()?, Vec::new());
        if file.metadata()?.len() > 0 {
            let emptied = with_lock(&file, Duration::ZERO, |file| {
                file.take(CONTROL_FILE_BYTES as u64 + 1).read_to_end(&mut bytes)?;
                file.set_len(0)
            });
            emptied
                .or_else(|error| if error.kind() == ErrorKind::WouldBlock { Ok(()) } else { Err(error) })?;
        }
        let mut taken =
            ControlMessages { messages: Vec::new(), had_invalid_text: bytes.len() > CONTROL_FILE_BYTES };
        for line in String::from_utf8_lossy(&bytes).lines().filter(|line| !line.trim().is_empty()) {
            match ControlMessage::from_line(line) {
                Some(message) => taken.messages.push(message),
                None => taken.had_invalid_text = true,
            }
        }
        Ok(taken)
    }

    /// Removes the file, which tells controllers that the run accepts no more commands.
    pub fn remove(self) {
        remove_if_present(&self.path);
    }

    /// Opens the file, and refuses it unless only the run's owner can have written to it.
    fn open_trusted(&self) -> io::Result<File> {
        let file = open(&self.path)?;
        let metadata = file.metadata()?;
        let flaw = match () {
            () if !metadata.is_file() || metadata.nlink() > 1 => "it is not a plain file with one name",
            () if metadata.uid() != self.owner => "it does not belong to the run's owner",
            () if metadata.mode() & 0o022 != 0 => "other users can write to it; its mode must be 600",
            () => return Ok(file),
        };
        Err(io::Error::other(format!("refused, as {flaw}")))
    }
}

/// Opens `path` without following a symbolic link, and without blocking if it is a FIFO.
fn open(path: &Path) -> io::Result<File> {
    let flags = libc::O_NOFOLLOW | libc::O_NONBLOCK;
    File::options().read(true).append(true).custom_flags(flags).open(path).map_err(|error| {
        let is_link = error.raw_os_error() == Some(libc::ELOOP);
        if is_link { io::Error::other("refused, as it is a symbolic link") } else { error }
    })
}

/// Runs `work` while holding the file's exclusive lock. Fails with `WouldBlock` after `timeout`.
fn with_lock(file: &File, timeout: Duration, work: impl FnOnce(&File) -> io::Result<()>) -> io::Result<()> {
    let started = Instant::now();
    while let Err(error) = file.try_lock() {
        match error {
            TryLockError::Error(error) => {
                return Err(io::Error::other(format!("steering needs file locks, which fail here: {error}")));
            }
            TryLockError::WouldBlock if started.elapsed() >= timeout => {
                return Err(io::Error::new(ErrorKind::WouldBlock, "another controller keeps it locked"));
            }
            TryLockError::WouldBlock => std::thread::sleep(Duration::from_millis(2)),
        }
    }
    // Closing the file would not unlock it if the process has forked meanwhile.
    work(file).and(file.unlock())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_file_of_another_user_is_refused() {
        let folder = tempfile::TempDir::new().unwrap();
        let mut control_file = ControlFile::create(&Segment::claim(folder.path()).unwrap().0).unwrap();
        control_file.owner += 1;
        for error in [
            control_file.take_messages().unwrap_err(),
            control_file.append(&ControlMessage::Alive(1)).unwrap_err(),
        ] {
            assert_eq!(error.to_string(), "refused, as it does not belong to the run's owner");
        }
    }
}
