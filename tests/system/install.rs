//! Builds rankscope from its git repository, with `make install` and with pip, and uses both installations.

use rankscope_tests::scenarios::assert_user_projects_record;
use rankscope_tests::{Mpi, Sandbox};

/// Makes the git repository `origin` from the working tree. It also copies the tests' build folder to `build`,
/// which saves compiling the command's dependencies again.
fn publish(sandbox: &mut Sandbox) {
    sandbox.set("CARGO_TARGET_DIR", sandbox.path("build").to_str().unwrap());

    // Our own crates are compiled anew, which without optimisation takes a third of the time.
    let lock = std::fs::read_to_string(rankscope_tests::source("Cargo.lock")).unwrap();
    let crates = lock.lines().filter_map(|line| line.strip_prefix("name = \"rankscope")?.strip_suffix('"'));
    let settings =
        Vec::from_iter(crates.map(|name| format!("profile.dev.package.rankscope{name}.opt-level = 0\n")));
    std::fs::create_dir(sandbox.path(".cargo")).unwrap();
    std::fs::write(sandbox.path(".cargo/config.toml"), settings.concat()).unwrap();
    sandbox
        .run(
            "mkdir origin build
             git -C $SOURCE ls-files -z --cached --others --exclude-standard | tar -C $SOURCE --null -T - -cf - | tar -C origin -xmf -
             git -C origin init -q && git -C origin add -A && git -C origin -c user.name=test -c user.email=test@localhost commit -qm all
             tar -C $BUILT/.. --exclude=incremental --exclude='*rankscope*' -cf - debug | tar -C build -xf -",
        )
        .ok();
}

#[test]
fn installations_from_a_clone_and_by_pip_from_the_url_both_work() {
    let mut sandbox = Sandbox::exclusive(Mpi::Open);
    publish(&mut sandbox);
    // Naming every package keeps the features of the crates that are already built.
    let settings =
        "export PROFILE=dev WITH='--workspace --lib --bin rankscope --test fuzz' MPICC=mpicc.openmpi";
    sandbox.build(&format!(
        "{settings}; git clone -q file://$PWD/origin clone && make -C clone install PREFIX=$PWD/prefix"
    ));
    sandbox.build(&format!(
        "{settings}; /usr/bin/python3 -m venv env && env/bin/pip install git+file://$PWD/origin"
    ));
    sandbox.run("rm -rf clone build").ok();
    assert_user_projects_record(&sandbox, "$PWD/prefix");
    sandbox.run("rm -r prefix").ok();
    assert_user_projects_record(&sandbox, "$PWD/env");
}
