//! The file through which controllers reach a run. They append letters, and rank 0 empties it.
//!
//! It is opened anew and locked for each use: on a network file system that is what refreshes the cache,
//! and appends from two hosts would otherwise overwrite each other.

use std::fs::{self, File, TryLockError};
use std::io::{self, ErrorKind, Read, Write};
use std::os::unix::fs::{MetadataExt, OpenOptionsExt};
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use rankscope_model::limits::CONTROL_FILE_BYTES;

use super::ControlMessage;
use crate::Segment;

const LOCK_PATIENCE: Duration = Duration::from_secs(2);

pub struct ControlFile {
    path: PathBuf,
    /// The run's user, as the file system knows them.
    owner: u32,
}

/// What a mailbox held.
#[derive(Debug, Default, PartialEq)]
pub struct ControlMessages {
    pub messages: Vec<ControlMessage>,
    /// There was something else too.
    pub had_invalid_text: bool,
}

impl ControlFile {
    /// Makes the segment's mailbox, in place of any that an earlier run has left.
    pub fn create(segment: &Segment) -> io::Result<Self> {
        let path = Self::path_of(segment);
        // If something stays in the way, the exclusive create says so.
        let _ = fs::remove_file(&path);
        let file = File::options().write(true).create_new(true).mode(0o600).open(&path)?;
        Ok(Self { path, owner: file.metadata()?.uid() })
    }

    pub fn path_of(segment: &Segment) -> PathBuf {
        segment.path().with_extension("orders")
    }

    /// Leaves a letter for the run that writes `segment`. The error is a sentence for the user.
    pub fn send(segment: &Segment, letter: &ControlMessage) -> Result<(), String> {
        let path = Self::path_of(segment);
        let posted = fs::metadata(segment.path())
            .and_then(|recording| Self { path: path.clone(), owner: recording.uid() }.append(letter));
        posted.map_err(|error| match error.kind() {
            ErrorKind::NotFound => "the run takes no orders: it has ended, or does not steer".into(),
            ErrorKind::PermissionDenied => format!("only the run's owner can steer it ({})", path.display()),
            _ => format!("{}: {error}", path.display()),
        })
    }

    /// Whether letters wait for the run that writes `segment`.
    pub fn has_messages(segment: &Segment) -> bool {
        open(&Self::path_of(segment)).and_then(|file| file.metadata()).is_ok_and(|file| file.len() > 0)
    }

    fn append(&self, letter: &ControlMessage) -> io::Result<()> {
        // The first line end parts it from whatever a killed controller has left.
        let line = format!("\n{}\n", letter.to_line());
        let limit = CONTROL_FILE_BYTES >> 10;
        if line.len() > CONTROL_FILE_BYTES {
            return Err(io::Error::other(format!("the order is longer than the limit of {limit} KiB")));
        }
        locked(&self.open_trusted()?, LOCK_PATIENCE, |mut file| {
            if file.metadata()?.len() + line.len() as u64 > CONTROL_FILE_BYTES as u64 {
                return Err(io::Error::other(format!(
                    "it is full, at {limit} KiB; the run is not reading it"
                )));
            }
            file.write_all(line.as_bytes())
        })
    }

    /// Empties the mailbox. While a controller is writing, it seems empty.
    pub fn take_messages(&self) -> io::Result<ControlMessages> {
        let (file, mut bytes) = (self.open_trusted()?, Vec::new());
        if file.metadata()?.len() > 0 {
            let emptied = locked(&file, Duration::ZERO, |file| {
                file.take(CONTROL_FILE_BYTES as u64 + 1).read_to_end(&mut bytes)?;
                file.set_len(0)
            });
            emptied
                .or_else(|error| if error.kind() == ErrorKind::WouldBlock { Ok(()) } else { Err(error) })?;
        }
        let mut mail =
            ControlMessages { messages: Vec::new(), had_invalid_text: bytes.len() > CONTROL_FILE_BYTES };
        for line in String::from_utf8_lossy(&bytes).lines().filter(|line| !line.trim().is_empty()) {
            match ControlMessage::from_line(line) {
                Some(letter) => mail.messages.push(letter),
                None => mail.had_invalid_text = true,
            }
        }
        Ok(mail)
    }

    /// Tells controllers that the run takes no more orders.
    pub fn remove(self) {
        // If it stays, they find that nobody reads it.
        let _ = fs::remove_file(self.path);
    }

    fn open_trusted(&self) -> io::Result<File> {
        let file = open(&self.path)?;
        let facts = file.metadata()?;
        let flaw = match () {
            () if !facts.is_file() || facts.nlink() > 1 => "it is not a plain file with one name",
            () if facts.uid() != self.owner => "it does not belong to the run's owner",
            () if facts.mode() & 0o022 != 0 => "other users can write to it; its mode must be 600",
            () => return Ok(file),
        };
        Err(io::Error::other(format!("refused, as {flaw}")))
    }
}

fn open(path: &Path) -> io::Result<File> {
    let flags = libc::O_NOFOLLOW | libc::O_NONBLOCK;
    File::options().read(true).append(true).custom_flags(flags).open(path).map_err(|error| {
        let is_link = error.raw_os_error() == Some(libc::ELOOP);
        if is_link { io::Error::other("refused, as it is a symbolic link") } else { error }
    })
}

fn locked(file: &File, patience: Duration, work: impl FnOnce(&File) -> io::Result<()>) -> io::Result<()> {
    let started = Instant::now();
    while let Err(error) = file.try_lock() {
        match error {
            TryLockError::Error(error) => {
                return Err(io::Error::other(format!("steering needs file locks, which fail here: {error}")));
            }
            TryLockError::WouldBlock if started.elapsed() >= patience => {
                return Err(io::Error::new(ErrorKind::WouldBlock, "another controller keeps it locked"));
            }
            TryLockError::WouldBlock => std::thread::sleep(Duration::from_millis(2)),
        }
    }
    // Closing would not unlock it if the process has forked meanwhile.
    work(file).and(file.unlock())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_file_of_another_user_is_refused() {
        let folder = tempfile::TempDir::new().unwrap();
        let mut mailbox = ControlFile::create(&Segment::claim(folder.path()).unwrap().0).unwrap();
        mailbox.owner += 1;
        for error in
            [mailbox.take_messages().unwrap_err(), mailbox.append(&ControlMessage::Alive(1)).unwrap_err()]
        {
            assert_eq!(error.to_string(), "refused, as it does not belong to the run's owner");
        }
    }
}
