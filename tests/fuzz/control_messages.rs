//! Corrupt lines in the control file, through which steering commands reach a job. Reading and checking them
//! must never set a variable outside its range, nor lose the valid message that follows.

use fastrand::Rng;
use rankscope_format::Segment;
use rankscope_format::control::{ControlFile, ControlMessage};
use rankscope_model::steering::{Command, Setting, SteeringState, Variable};

use crate::{corrupt, for_seeds};

const NAMES: [&str; 6] = ["count", " RATE ", "loud", "stop", "", "İ\u{202e}\t"];
const VALUES: [&str; 9] = ["3", "-6", "NaN", "inf", "1e999", "-0", "on", "99999999999999999999", "0.5"];

/// Returns the line of a random command, whose bytes are damaged half of the time.
fn corrupt_line(rng: &mut Rng) -> Vec<u8> {
    let (name, value) = (NAMES[rng.usize(..NAMES.len())].into(), VALUES[rng.usize(..VALUES.len())].into());
    let command = match rng.u8(..5) {
        0 => Command::Custom(name),
        1 => Command::BreakAt(Some(rng.i64(..))),
        2 => Command::Pause,
        _ => Command::Set { name, value },
    };
    let message = ControlMessage::Request {
        request_id: rng.u64(..),
        lease: rng.bool().then_some(1),
        command: Some(command),
    };
    let mut line = message.to_line().into_bytes();
    if rng.bool() {
        corrupt::bytes(rng, &mut line);
    }
    [line, vec![b'\n']].concat()
}

#[test]
fn variables_survive_corrupt_messages_within_their_ranges() {
    for_seeds(0..300, |rng| {
        let variables = [
            ("count", Setting::Integer { value: 0, min: -5, max: 5 }),
            ("rate", Setting::Real { value: 0.0, min: 0.0, max: 2.0 }),
            ("loud", Setting::Flag { value: false }),
        ];
        let variables = variables.map(|(name, setting)| Variable { name: name.into(), setting }).into();
        let state = SteeringState { variables, commands: vec!["stop".into()], ..SteeringState::default() };
        let folder = tempfile::TempDir::new().unwrap();
        let segment = Segment::claim(folder.path()).unwrap().0;
        let file = ControlFile::create(&segment).unwrap();
        let text: Vec<u8> = (0..40).flat_map(|_| corrupt_line(rng)).collect();
        std::fs::write(ControlFile::path_of(&segment), text).unwrap();
        ControlFile::send(&segment, &ControlMessage::Gone(7)).unwrap();

        let messages = file.take_messages().unwrap().messages;
        assert_eq!(messages.last(), Some(&ControlMessage::Gone(7)));
        for message in messages {
            assert!(ControlMessage::from_line(&message.to_line()).is_some(), "{message:?} can be passed on");
            let ControlMessage::Request { command: Some(command), .. } = message else { continue };
            if let (Ok(()), Command::Set { name, value }) = (state.check(&command), &command) {
                match state.parse_change(name, value).unwrap().1 {
                    Setting::Integer { value, .. } => assert!((-5..=5).contains(&value)),
                    Setting::Real { value, .. } => assert!((0.0..=2.0).contains(&value)),
                    Setting::Flag { .. } => assert_eq!(name.trim().to_lowercase(), "loud"),
                }
            }
        }
    });
}
