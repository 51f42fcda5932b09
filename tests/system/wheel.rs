//! Uses the wheel and the tarball that `make test-all` has built, outside the checkout and with no Rust on the `PATH`.

use rankscope_tests::scenarios::assert_user_projects_record;
use rankscope_tests::{Mpi, Picture, Sandbox, per_rank};

/// Installs the wheel into a new environment, which takes the place of the staged installation.
fn with_wheel(mut sandbox: Sandbox) -> Sandbox {
    sandbox.make_exclusive();
    let environment = sandbox.path("env").display().to_string();
    sandbox.set("PATH", &format!("{environment}/bin:/usr/bin:/bin"));
    sandbox.set("PKG_CONFIG_PATH", &format!("{environment}/lib/pkgconfig"));
    sandbox.set("PYTHONPATH", "");
    assert_eq!(sandbox.run("command -v cargo rustc").stdout, "");
    sandbox.run("python3 -m venv env; pip install -q --no-index $BUILT/../dist/*.whl").clean();
    sandbox
}

/// Asserts that the run in `out` gives its PNG and its page, and returns the pandas frames' sum of sent messages.
fn assert_results(sandbox: &Sandbox) -> String {
    assert!(Picture::open(sandbox.path("out/snapshots/latest.png")).has_three_filled_panes());
    sandbox.run("grep -q '<svg' out/snapshots/001-final.html").ok();
    let script = "import rankscope; run = rankscope.read('out'); print(run.ranks.sent_messages.sum(), run.matrix.query('kind == \\\"p2p\\\"').messages.sum())";
    sandbox.run(&format!("PYTHONPATH=$BUILT/../consumers env/bin/python -c \"{script}\"")).clean().stdout
}

#[test]
fn it_has_the_tag_that_auditwheel_finds_and_links_to_glibc_alone() {
    let sandbox = with_wheel(Sandbox::new(Mpi::Open));
    let audit = sandbox
        .run("$PYTHON -m auditwheel show $BUILT/../dist/*-py3-none-manylinux_2_28_*.whl | tr '\\n' ' '")
        .ok()
        .stdout;
    let minor = audit.split_once("platform tag:").unwrap().1.split('_').nth(2).unwrap();
    assert!(minor.parse::<u32>().unwrap() <= 28, "{audit}");
    let bytes: u64 = sandbox.run("stat -c %s $BUILT/../dist/*.whl").ok().stdout.trim().parse().unwrap();
    assert!(bytes <= 30_000_000, "{bytes}");

    let dynamic = sandbox.run("readelf -d env/bin/rankscope env/lib/*.so env/lib/rankscope/*.so").ok().stdout;
    assert!(!dynamic.contains("PATH)"), "{dynamic}");
    for needed in dynamic.lines().filter(|line| line.contains("NEEDED")) {
        let allowed =
            ["[libc.", "[libm.", "[libdl.", "[libpthread.", "[librt.", "[libutil.", "[ld-", "[libgcc_s."];
        assert!(allowed.iter().any(|name| needed.contains(name)), "{needed}");
    }
    sandbox.run("! grep -rlF -e \"$SOURCE\" -e \"$HOME/.cargo\" env/bin/rankscope env/lib/*.* env/lib/rankscope --exclude-dir='python*'").ok();
    let doctor = sandbox.run("rankscope doctor").ok().stdout;
    assert_eq!(
        Vec::from_iter(doctor.lines().filter_map(|line| line.strip_prefix("missing  ")?.split(' ').next())),
        ["display"]
    );
}

#[test]
fn it_records_lammps_and_is_gone_after_pip_uninstall() {
    let sandbox = with_wheel(Sandbox::new(Mpi::Open));
    sandbox
        .run("mpirun -n 4 rankscope run -o out -- lmp -in /usr/share/lammps/examples/melt/in.melt")
        .clean();
    assert_eq!(assert_results(&sandbox), "8448 8448\n");
    assert_eq!(per_rank(&sandbox.report("out"), "/steps"), [250; 4]);
    assert_eq!(
        sandbox.run("pip uninstall -qy rankscope; find env -type f -ipath '*rankscope*'").ok().stdout,
        ""
    );
}

fn assert_programs_are_recorded(sandbox: Sandbox) {
    let sandbox = with_wheel(sandbox);
    sandbox.compile("ring.c", "");
    sandbox.run("mpirun -n 2 rankscope run -o out -- ./ring").clean();
    assert_eq!(assert_results(&sandbox), "10 10\n");
    sandbox.compile("paced.c", rankscope_tests::LINK);
    sandbox.run("mpirun -n 2 rankscope run -o hooks -- ./paced 6 1 1 8").clean();
    assert_eq!(per_rank(&sandbox.report("hooks"), "/tasks/halo/calls"), [6, 6]);
}

#[test]
fn it_records_open_mpi_with_and_without_hooks() {
    assert_programs_are_recorded(Sandbox::new(Mpi::Open));
}

#[test]
fn it_records_mpich_with_and_without_hooks() {
    assert_programs_are_recorded(Sandbox::new(Mpi::Mpich));
}

#[test]
fn it_records_the_standard_abi_with_and_without_hooks() {
    assert_programs_are_recorded(Sandbox::with_standard_abi());
}

#[test]
fn cmake_finds_its_back_end_for_the_standard_abi() {
    let sandbox = with_wheel(Sandbox::with_standard_abi());
    let configure = "cmake -S $SOURCE/examples/nbody-cpp -B build -DCMAKE_PREFIX_PATH=$PWD/env";
    let compiler = format!("-DMPI_CXX_COMPILER={}/bin/mpicxx_abi", sandbox.mpi_prefix());
    sandbox
        .run(&format!(
            "{configure} {compiler}; cmake --build build; RANKSCOPE_OUTPUT=out mpirun -n 2 build/nbody 20"
        ))
        .clean();
    assert_eq!(per_rank(&sandbox.report("out"), "/steps"), [20, 20]);
}

#[test]
fn it_opens_a_window_and_serves_projects_with_hooks() {
    let mut sandbox = with_wheel(Sandbox::new(Mpi::Open));
    assert_user_projects_record(&sandbox, "$PWD/env");
    let screen = rankscope_tests::Screen::start(&mut sandbox);
    let _viewer = sandbox.start("exec rankscope view user/cpp");
    let window = rankscope_tests::wait_for("the window", || screen.window(&sandbox));
    assert!(screen.title(&sandbox, &window).starts_with("rankscope - nbody"));
}

#[test]
fn the_tarball_has_the_same_files_and_works_where_it_is_unpacked_and_as_a_module() {
    let sandbox = with_wheel(Sandbox::new(Mpi::Open));
    sandbox.run("mkdir 'moved here' && tar -xf $BUILT/../dist/*-linux-*.tar.gz -C 'moved here' --strip-components 1").ok();
    sandbox.run("cd 'moved here'; find -L . -type f -print0 | xargs -0 -I @ cmp @ ../env/@").ok();
    assert_user_projects_record(&sandbox, "$PWD/moved here");

    let load =
        ". /usr/share/modules/init/bash; module use $PWD/site/share/modulefiles; module load rankscope";
    let script = "import rankscope; print(rankscope.read('user/cpp').report['ranks'])";
    let loaded = sandbox.run(&format!(
        "rm -r env; mv 'moved here' site; {load}; command -v rankscope; pkg-config --variable includedir rankscope-abi; python3 -c \"{script}\"
         module unload rankscope; ! command -v rankscope"
    ));
    let site = sandbox.path("site").display().to_string();
    assert_eq!(
        loaded.clean().stdout,
        format!("{site}/bin/rankscope\n{site}/lib/pkgconfig/../../include\n2\n")
    );
}
