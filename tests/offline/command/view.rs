//! `rankscope view` on stored recordings: its two painters, and its errors when it connects through ssh. The
//! X server and the ssh server are the test's own.

use std::time::Duration;

use rankscope_tests::{Sandbox, Screen, SshServer, WITH_SSH, wait_for};

#[test]
fn wgpu_paints_the_window_when_asked_and_the_cpu_paints_the_same() {
    let mut sandbox = Sandbox::offline();
    let screen = Screen::start(&mut sandbox);
    sandbox.run("xdotool mousemove 0 0").ok();
    let mut pictures = Vec::new();
    for graphics in ["cpu", "vulkan"] {
        let viewer = sandbox.start(&format!(
            "rankscope view $SOURCE/tests/fixtures/recordings/v3-heat --graphics {graphics}"
        ));
        let window = wait_for("the window", || screen.window(&sandbox));
        assert_eq!(screen.has_loaded_vulkan(&sandbox, &window), graphics == "vulkan");
        // Both painters must follow a change of size. The first frames of a size lay the menus out.
        sandbox
            .run(&format!("xdotool windowsize --sync {window} 900 600 windowsize --sync {window} 1280 720"))
            .ok();
        let picture = wait_for("the same picture twice in a row", || {
            let first = screen.picture(&sandbox);
            std::thread::sleep(Duration::from_millis(500));
            let is_still =
                first.has_three_filled_panes() && first.difference(&screen.picture(&sandbox), 0) == 0.0;
            (is_still && pictures.iter().all(|cpu| first.difference(cpu, 8) < 0.001)).then_some(first)
        });
        pictures.push(picture);
        sandbox.run(&format!("xdotool windowfocus --sync {window} key q")).ok();
        viewer.finish().clean();
    }
}

#[test]
fn a_remote_view_that_cannot_start_prints_the_cause() {
    let sandbox = Sandbox::offline();
    let server = SshServer::start(&sandbox);
    let refused = |arguments: &str, cause: &str| {
        let view = sandbox.run(&format!("{WITH_SSH} rankscope view {arguments}"));
        assert!(view.code == 2 && view.messages().iter().any(|line| line.contains(cause)), "{view:?}");
    };
    refused("-- -v:out", "start with '-'");
    sandbox.run("mkdir cluster:here").ok();
    refused("cluster:here", "holds no rankscope recording");
    assert!(!sandbox.path("ssh/calls").exists());

    refused("cluster:$PWD/absent --remote-command absent-rankscope", "with --remote-command");
    refused("cluster:$PWD/absent --remote-command $BUILT/rankscope", "absent: No such file");
    // This error comes only after the recording has loaded, which a login script that prints must not prevent.
    sandbox.run("echo printf Welcome >ssh/.bashrc").ok();
    refused(
        "cluster:$SOURCE/tests/fixtures/recordings/v3-hooks --remote-command $BUILT/rankscope",
        "no window can",
    );
    drop(server);
    refused("cluster:out", "ssh cannot connect to cluster");
}
