//! Tests of the control file, through which controllers send steering messages to a run.

use std::fs::{self, Permissions};
use std::os::unix::fs::{PermissionsExt, symlink};

use rankscope_format::Segment;
use rankscope_format::control::{ControlFile, ControlMessage, ControlMessages, connect};
use rankscope_model::limits::CONTROL_FILE_BYTES;
use rankscope_model::steering::Command;
use tempfile::TempDir;

/// Returns a folder with a recording and its control file.
fn steerable() -> (TempDir, Segment, ControlFile) {
    let folder = TempDir::new().unwrap();
    let segment = Segment::claim(folder.path()).unwrap().0;
    let control_file = ControlFile::create(&segment).unwrap();
    (folder, segment, control_file)
}

fn request(request_id: u64, command: Command) -> ControlMessage {
    ControlMessage::Request { request_id, lease: Some(u64::MAX), command: Some(command) }
}

#[test]
fn every_message_round_trips_and_no_cut_line_is_a_message() {
    let set = Command::Set { name: "heating rate é".into(), value: "1.25".into() };
    let breaks = [Command::BreakAt(None), Command::BreakAt(Some(-120))];
    let commands = [Command::Pause, Command::Step, Command::Resume, set, Command::Custom("a.".into())];
    let others = [
        ControlMessage::Alive(12),
        ControlMessage::Gone(12),
        ControlMessage::Request { request_id: 0, lease: None, command: None },
    ];
    for message in commands.into_iter().chain(breaks).map(|command| request(12, command)).chain(others) {
        let line = message.to_line();
        assert_eq!(ControlMessage::from_line(&format!("{line}\r")), Some(message));
        assert!(
            line.char_indices().all(|(cut, _)| ControlMessage::from_line(&line[..cut]).is_none()),
            "{line}"
        );
    }
    let line = request(1, Command::Custom("a\t.\nb".into())).to_line();
    assert_eq!(ControlMessage::from_line(&line), Some(request(1, Command::Custom(r"a\t.\nb".into()))));
}

#[test]
fn concurrent_controllers_lose_no_message_and_keep_their_order() {
    let (_folder, segment, control_file) = steerable();
    let mut messages = Vec::new();
    std::thread::scope(|scope| {
        let segment = &segment;
        let controllers = [0, 1, 2].map(|first| {
            scope.spawn(move || {
                (first..900)
                    .step_by(3)
                    .for_each(|id| ControlFile::send(segment, &ControlMessage::Alive(id)).unwrap())
            })
        });
        while !controllers.iter().all(|controller| controller.is_finished()) {
            messages.extend(control_file.take_messages().unwrap().messages);
        }
    });
    messages.extend(control_file.take_messages().unwrap().messages);
    for first in 0..3 {
        let own =
            messages.iter().filter(|message| matches!(message, ControlMessage::Alive(id) if id % 3 == first));
        assert!(own.cloned().eq((first..900).step_by(3).map(ControlMessage::Alive)));
    }
}

#[test]
fn invalid_text_corrupts_no_message_and_the_size_is_bounded() {
    let (_folder, segment, control_file) = steerable();
    let path = ControlFile::path_of(&segment);
    fs::write(&path, b"\xff\0request\t1\t-\tpau").unwrap();
    ControlFile::send(&segment, &ControlMessage::Gone(1)).unwrap();
    assert_eq!(
        control_file.take_messages().unwrap(),
        ControlMessages { messages: vec![ControlMessage::Gone(1)], had_invalid_text: true }
    );

    let long = request(1, Command::Custom("x".repeat(CONTROL_FILE_BYTES)));
    assert!(ControlFile::send(&segment, &long).unwrap_err().contains("limit of 64 KiB"));
    fs::write(&path, vec![b' '; 3 * CONTROL_FILE_BYTES]).unwrap();
    assert!(ControlFile::send(&segment, &ControlMessage::Gone(1)).unwrap_err().contains("it is full"));
    assert!(control_file.take_messages().unwrap().had_invalid_text && !ControlFile::has_messages(&segment));
}

#[test]
fn a_file_that_others_could_write_is_refused_by_the_run_and_the_controller() {
    let (folder, segment, control_file) = steerable();
    let (path, other) = (ControlFile::path_of(&segment), folder.path().join("other"));
    let refused = |cause: &str| {
        assert!(control_file.take_messages().unwrap_err().to_string().contains(cause), "{cause}");
        assert!(connect(&segment).send(Command::Pause).unwrap_err().contains(cause), "{cause}");
    };
    fs::write(&path, "kept").unwrap();
    for mode in [0o620, 0o602] {
        fs::set_permissions(&path, Permissions::from_mode(mode)).unwrap();
        refused("other users can write");
    }
    fs::set_permissions(&path, Permissions::from_mode(0o600)).unwrap();
    fs::hard_link(&path, &other).unwrap();
    refused("one name");
    fs::remove_file(&path).unwrap();
    symlink(&other, &path).unwrap();
    refused("symbolic link");
    assert_eq!(fs::read_to_string(other).unwrap(), "kept");

    control_file.remove();
    assert!(connect(&segment).send(Command::Pause).unwrap_err().contains("it has ended"));
}
