//! Tests how the steering controller turns pauses, breaks and commands into decisions.

use super::*;

const WINDOW: Holder = Some(7);
const SHELL: Holder = None;

fn request(lease: Holder, command: Command) -> ControlMessage {
    ControlMessage::Request { request_id: 1, lease, command: Some(command) }
}

/// Runs hooks from `step` on until the run stays in one, and returns that step.
fn stops_at(controller: &mut SteeringController, mut step: i64, inbox: Vec<ControlMessage>) -> Option<i64> {
    let mut inbox = inbox.into_iter();
    while step < 100 {
        controller.arrive(step as u64, step);
        while controller.decide(&mut inbox, 0)? != SteeringBroadcast::Continue {
            if controller.state.paused && inbox.len() == 0 && !controller.leaving {
                return Some(step);
            }
        }
        step += 1;
    }
    None
}

#[test]
fn a_pause_or_a_break_ends_with_its_window_but_not_with_another() {
    let stop = |inbox| stops_at(&mut SteeringController::default(), 1, inbox);
    for (first, step) in [(Command::Pause, 1), (Command::Step, 2), (Command::BreakAt(Some(9)), 9)] {
        assert_eq!(stop(vec![request(WINDOW, first.clone()), ControlMessage::Gone(8)]), Some(step));
        assert_eq!(stop(vec![request(WINDOW, first.clone()), ControlMessage::Gone(7)]), None);
        assert_eq!(stop(vec![request(SHELL, first), ControlMessage::Gone(7)]), Some(step));
    }
    for [first, second] in [[SHELL, WINDOW], [WINDOW, SHELL]] {
        assert_eq!(
            stop(vec![
                request(first, Command::Pause),
                request(second, Command::Pause),
                ControlMessage::Gone(7)
            ]),
            Some(1)
        );
    }
}

#[test]
fn steps_and_commands_that_come_together_each_get_a_step() {
    let mut controller = SteeringController::default();
    controller.offer("save", None);
    let save = || Command::Custom("save".into());
    let commands = [Command::Pause, Command::Step, Command::Step, save(), save()];
    assert_eq!(stops_at(&mut controller, 1, commands.map(|one| request(SHELL, one)).into()), Some(5));
    let markers: Vec<_> =
        controller.markers.iter().map(|marker| (marker.step, marker.text.as_str())).collect();
    assert_eq!(markers, [(1, "paused"), (3, "save"), (4, "save")]);
}

#[test]
fn a_paused_run_repeats_its_state_every_five_seconds() {
    let mut controller = SteeringController::default();
    stops_at(&mut controller, 1, vec![request(SHELL, Command::Pause)]);
    let published = (0..12).filter(|second| {
        assert_eq!(controller.decide(std::iter::empty(), second * 1_000_000_000), None);
        !controller.take_records(false, second * 1_000_000_000).is_empty()
    });
    assert_eq!(published.collect::<Vec<_>>(), [0, 5, 10]);
}

#[test]
fn controls_past_the_limit_are_left_out() {
    let mut controller = SteeringController::default();
    (0..CONTROLS + 5).for_each(|number| controller.offer(&number.to_string(), None));
    assert_eq!(controller.state.commands.len(), CONTROLS);
}
