//! Tests of the steering bar, which turns the user's input into commands for the simulation.

use egui::accesskit::Role;
use egui::{Event, Key, Modifiers, vec2};
use egui_kittest::kittest::Queryable;
use rankscope_dashboard::{Dashboard, Request, RunStatus};
use rankscope_model::record::Record;
use rankscope_model::steering::{Command, Setting, SteeringState, Variable};

use crate::dashboard::{FLAT, Window};

fn live(steering: Option<SteeringState>) -> Window {
    let mut run = FLAT.run();
    run.annotations.steering = steering;
    Window::open(run, RunStatus::Live, Dashboard::default(), vec2(1280.0, 720.0))
}

#[test]
fn each_control_sends_one_command() {
    let variables = vec![
        Variable { name: "every".into(), setting: Setting::Integer { value: 0, min: 0, max: 50 } },
        Variable { name: "verbose".into(), setting: Setting::Flag { value: false } },
    ];
    let steering =
        SteeringState { variables, commands: vec!["rebalance".into()], ..SteeringState::default() };
    let mut window = live(Some(steering.clone()));
    ["Pause", "Rebalance"].into_iter().for_each(|button| window.press(button));
    window.0.state_mut().run.apply(Record::Steering(SteeringState { paused: true, ..steering }));
    window.settle();
    window.assert_shows("paused", 1);
    ["Step", "Resume"].into_iter().for_each(|button| window.press(button));

    window.click(window.0.get_by_role_and_label(Role::TextInput, "break at step").rect().center());
    window.send([Event::Text("120".into())]);
    window.key(Key::Enter);
    let slider = window.0.get_by_role(Role::Slider).rect();
    window.drag(slider.center(), slider.right_center() + vec2(40.0, 0.0), Modifiers::NONE);
    window.click(window.0.get_by_role(Role::CheckBox).rect().center());

    let set = |name: &str, value: &str| Command::Set { name: name.into(), value: value.into() };
    let commands = [
        Command::Pause,
        Command::Custom("rebalance".into()),
        Command::Step,
        Command::Resume,
        Command::BreakAt(Some(120)),
        set("every", "50"),
        set("verbose", "true"),
    ];
    assert_eq!(window.0.state().requests, commands.map(Request::Steer));
}

#[test]
fn a_run_without_the_hook_is_shown_as_not_steerable() {
    let mut window = live(None);
    window.assert_shows("not steerable", 1);
    window.key(Key::P);
    window.assert_shows("does not call the steer hook", 1);
    assert!(window.0.query_by_label("Pause").is_none() && window.0.state().requests.is_empty());
}
