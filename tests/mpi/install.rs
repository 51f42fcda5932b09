//! Installations, as a user gets them, used from a folder outside the checkout.

use rankscope_tests::{Mpi, Picture, Sandbox};

use crate::per_rank;

/// A repository of the working tree, and a copy of our build folder, which saves compiling every crate again.
fn publish(sandbox: &mut Sandbox) {
    sandbox.set("CARGO_TARGET_DIR", sandbox.path("build").to_str().unwrap());

    // Our own crates are compiled anew, which without optimisation takes a third of the time.
    let crates = ["", "-library", "-model", "-os", "-pmpi", "-preload", "-renderer", "-runtime", "-tests"];
    let settings = crates.map(|name| format!("profile.dev.package.rankscope{name}.opt-level = 0\n"));
    std::fs::create_dir(sandbox.path(".cargo")).unwrap();
    std::fs::write(sandbox.path(".cargo/config.toml"), settings.concat()).unwrap();
    sandbox
        .run(
            "mkdir origin build
             git -C $SOURCE ls-files -z --cached --others --exclude-standard | tar -C $SOURCE --null -T - -cf - | tar -C origin -xmf -
             git -C origin init -q && git -C origin add -A && git -C origin -c user.name=test -c user.email=test@localhost commit -qm all
             tar -C $BUILT/.. --exclude=incremental --exclude='*rankscope*' -cf - debug $(cd $BUILT/.. && echo openmpi-*) | tar -C build -xf -",
        )
        .ok();
}

/// A CMake C++ project, a Fortran program and a Python script each record a run and get a PNG.
fn three_languages_work(sandbox: &Sandbox, prefix: &str) {
    let steps = format!(
        "P=\"{prefix}\"; export PATH=/usr/bin:/bin; rm -rf user; mkdir user; cd user; cp -r $SOURCE/examples/{{nbody-cpp,wave-fortran,jacobi-python}} .
         for project in nbody-cpp wave-fortran; do
             cmake -S $project -B $project/build -DCMAKE_PREFIX_PATH=\"$P\" -DMPI_EXECUTABLE_SUFFIX=.$MPI && cmake --build $project/build
         done
         RANKSCOPE_OUTPUT=cpp mpirun -n 2 nbody-cpp/build/nbody 20
         RANKSCOPE_OUTPUT=fortran mpirun -n 2 wave-fortran/build/wave 20
         cp -r \"$P/share/rankscope/python\" package && $PYTHON -m pip install -q --no-index --no-deps --no-build-isolation --target site ./package
         export PYTHONPATH=site PATH=\"$P/bin:$PATH\"
         RANKSCOPE_OUTPUT=python mpirun -n 2 $PYTHON jacobi-python/jacobi.py 20
         mpirun -n 2 rankscope run -o preloaded $PYTHON jacobi-python/jacobi.py 20"
    );
    sandbox.run(&steps).clean();
    for folder in ["user/cpp", "user/fortran", "user/python", "user/preloaded"] {
        assert_eq!(per_rank(&sandbox.report(folder), "/steps"), [20, 20]);
        assert!(
            Picture::open(sandbox.path(folder).join("snapshots/latest.png")).has_three_filled_panes(),
            "{folder}"
        );
    }
}

#[test]
fn from_a_clone_and_from_its_tarball() {
    let mut sandbox = Sandbox::new(Mpi::Open);
    publish(&mut sandbox);
    // Naming every package keeps the features of the crates that are already built.
    let make = "make -C clone PROFILE=dev WITH='--workspace --lib --bin rankscope --test header' MPICC=mpicc.openmpi";
    sandbox.build(&format!(
        "git clone -q file://$PWD/origin clone && {make} install PREFIX=$PWD/prefix && {make} dist"
    ));
    sandbox.run("mkdir 'moved here' && tar -xf build/dist/*.tar.gz -C 'moved here' --strip-components 1 && rm -rf clone build").ok();
    three_languages_work(&sandbox, "$PWD/prefix");
    sandbox.run("rm -r prefix").ok();
    three_languages_work(&sandbox, "$PWD/moved here");
}

#[test]
fn cmake_picks_mpich_from_a_prefix_with_both() {
    three_languages_work(&Sandbox::new(Mpi::Mpich), "$STAGE");
}

#[test]
fn plain_rankscope_in_pkg_config_is_the_first_installed() {
    let libs = Sandbox::new(Mpi::Open).run("pkg-config --libs rankscope").ok().stdout;
    assert!(libs.contains("-lrankscope-openmpi"), "{libs}");
}

#[test]
fn the_command_alone_needs_no_mpi_reads_recordings_and_says_how_to_get_the_library() {
    let sandbox = Sandbox::new(Mpi::Open);
    let linked = sandbox.run("mkdir bin && cp $STAGE/bin/rankscope bin && ldd bin/rankscope").ok().stdout;
    assert!(!linked.contains("mpi") && !linked.contains("hwloc"), "{linked}");
    sandbox.run("bin/rankscope snapshot $SOURCE/tests/fixtures/recordings/v3-lammps -o a.png").clean();
    assert_eq!(sandbox.run("bin/rankscope run -- lmp").said_once("make install").code, 2);
    let diagnosis = sandbox.run("bin/rankscope doctor").clean().stdout;
    assert!(
        diagnosis.contains("missing  Open MPI library") && diagnosis.contains("fix: run `make install"),
        "{diagnosis}"
    );
}

#[test]
fn doctor_tells_what_it_finds_and_completions_are_installed() {
    let sandbox = Sandbox::new(Mpi::Open);
    let diagnosis =
        sandbox.run("HWLOC_SYNTHETIC='pack:2 numa:2 core:3 pu:2' rankscope doctor").clean().stdout;
    for found in [
        "using Open MPI v",
        "using MPICH Version",
        "2 packages, 4 NUMA domains, 12 cores",
        "ok       graphics",
        "missing  display",
    ] {
        assert!(diagnosis.contains(found), "{diagnosis}");
    }
    let complete = "set +e; source $STAGE/share/bash-completion/completions/rankscope
                    COMP_WORDS=(rankscope run --disp); COMP_CWORD=2; _rankscope rankscope --disp run; echo ${COMPREPLY[@]}";
    assert_eq!(sandbox.run(complete).ok().stdout, "--display\n");
}
