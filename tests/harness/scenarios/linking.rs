//! The ways in which a program can reach MPI's functions: linked, loaded by `dlopen`, behind another tool,
//! and so on.
//!
//! Each way builds the same ring from `tests/fixtures/programs/linking`. [`check`] asserts that the ring
//! behaves under rankscope as it does bare (without rankscope), and that its messages are counted exactly.

use std::collections::BTreeSet;

use crate::process::Finished;
use crate::sandbox::{LINK, Matrix, Sandbox, WARNINGS, source};

/// One way to build and run the ring.
#[derive(Clone, Copy)]
pub struct Way {
    name: &'static str,
    /// Shell commands, in which `$R` is the folder of the sources, `$W` the warning flags, `$LIBRARY` the flags of a
    /// shared library, and `$LINK` the flags that link the hooks.
    build: &'static str,
    /// Variables that are set for the program, and for `rankscope run` before it.
    before: &'static str,
    program: &'static str,
    status: i32,
    /// The program has the init hook, so it is also run without `rankscope run`.
    has_hooks: bool,
}

/// Makes a way whose program exits with 0 and has no hooks.
const fn way(name: &'static str, build: &'static str, program: &'static str) -> Way {
    Way { name, build, before: "", program, status: 0, has_hooks: false }
}

const DIRECTLY: &str = "mpicc $W $R/main.c $R/ring.c -o ring";
const PLUGIN: &str = "mpicc $LIBRARY $R/ring.c -o ring.so; cc $W $R/host.c -o host";
const SANITIZED: &str = "mpicc $W -fsanitize=address $R/main.c $R/ring.c -o ring";

/// The ways that need no Fortran compiler.
pub const FROM_C_AND_PYTHON: &[Way] = &[
    Way { status: 7, ..way("directly", DIRECTLY, "./ring 7") },
    way("behind a script", DIRECTLY, "sh -c 'true; ./ring; true'"),
    way(
        "through a pointer that is copied before MPI_Init",
        "mpicc $W -DCOPIED_POINTER -fno-plt -Wl,-z,now $R/main.c $R/ring.c -o ring",
        "./ring",
    ),
    way(
        "from a program that is not position-independent, built for gprof",
        "mpicc $W -DCOPIED_POINTER -fno-pie -no-pie -pg $R/main.c $R/ring.c -o ring",
        "./ring",
    ),
    way(
        "through a library",
        "mpicc $LIBRARY $R/ring.c -o ring.so; cc $W $R/main.c $PWD/ring.so -Wl,--allow-shlib-undefined -o ring",
        "./ring",
    ),
    Way {
        has_hooks: true,
        ..way(
            "through a library with hooks",
            "mpicc $LIBRARY -DHOOKS $R/ring.c -o ring.so $LINK
             cc $W $R/main.c $PWD/ring.so -Wl,--allow-shlib-undefined -o ring",
            "./ring",
        )
    },
    Way {
        has_hooks: true,
        ..way(
            "by dlopen, from a program that links the hooks but no MPI",
            "mpicc $LIBRARY -DHOOKS $R/ring.c -o ring.so $LINK; cc $W $R/host.c -o host $LINK",
            "./host local ./ring.so",
        )
    },
    way("by dlopen with RTLD_LOCAL", PLUGIN, "./host local ./ring.so"),
    way("by dlopen with RTLD_DEEPBIND", PLUGIN, "./host deep ./ring.so"),
    way(
        "by dlsym in the MPI library",
        "mpicc $LIBRARY -DDLSYM $R/ring.c -o ring.so; cc $W $R/host.c -o host",
        "./host local ./ring.so",
    ),
    way(
        "from a plug-in that is loaded after MPI_Init",
        "mpicc $LIBRARY -DSTARTED $R/ring.c -o ring.so; mpicc $W -DWITH_MPI $R/host.c -o host",
        "./host close ./ring.so",
    ),
    way(
        "from a plug-in's constructor and destructor",
        "mpicc $LIBRARY -DCONSTRUCTOR $R/ring.c -o ring.so; cc $W $R/host.c -o host",
        "./host close ./ring.so",
    ),
    way(
        "through the program's own wrappers",
        "mpicc $W -DOWN_WRAPPERS $R/main.c $R/ring.c -o ring",
        "./ring",
    ),
    way(
        "through a library's own wrappers",
        "mpicc $LIBRARY -DOWN_WRAPPERS -Wl,-Bsymbolic-functions $R/ring.c -o ring.so; cc $W $R/host.c -o host",
        "./host local ./ring.so",
    ),
    way(
        "through another tool",
        "mpicc $LIBRARY $R/wrappers.c -o tool.so; mpicc $W $R/main.c $R/ring.c -o ring",
        "sh -c 'LD_PRELOAD=./tool.so:$LD_PRELOAD exec ./ring'",
    ),
    // The MPIs themselves leak, and Intel's reads memory that it has not set.
    Way {
        before: "ASAN_OPTIONS=detect_leaks=0:max_malloc_fill_size=0",
        ..way("with AddressSanitizer", SANITIZED, "./ring")
    },
    Way {
        before: "ASAN_OPTIONS=detect_leaks=0:max_malloc_fill_size=0 LD_PRELOAD=$(cc -print-file-name=libasan.so)",
        ..way("with AddressSanitizer preloaded", SANITIZED, "./ring")
    },
    way("from mpi4py", "", "$PYTHON $R/ring.py"),
    Way { has_hooks: true, ..way("from mpi4py with hooks", "", "$PYTHON $R/ring.py hooks") },
];

/// The ways through `mpif.h`. They are built with `-w`, as that file declares no interfaces and many unused
/// constants.
pub const FROM_FORTRAN: &[Way] = &[
    way("from mpif.h", "cc -c $R/main.c; mpif90 -w -DBINDING=77 main.o $R/ring.F90 -o ring", "./ring"),
    way(
        "from Fortran through another tool",
        "mpicc $LIBRARY -DFORTRAN_TOO $R/wrappers.c -o tool.so
         cc -c $R/main.c; mpif90 -w -DBINDING=77 main.o $R/ring.F90 -o ring",
        "sh -c 'LD_PRELOAD=./tool.so:$LD_PRELOAD exec ./ring'",
    ),
    way(
        "from a Fortran plug-in that is loaded after MPI_Init",
        "mpif90 -w -shared -fPIC -DBINDING=77 -DSTARTED $R/ring.F90 -o ring.so; mpicc $W -DWITH_MPI $R/host.c -o host",
        "./host local ./ring.so",
    ),
];

/// Fortran's symbols with two underscores and with none. conda-forge's MPICH has only those with one.
pub const IN_OTHER_SPELLINGS: &[Way] = &[
    way(
        "from Fortran with two underscores",
        "cc -c $R/main.c; mpif90 -w -DBINDING=77 -fsecond-underscore main.o $R/ring.F90 -o ring",
        "./ring",
    ),
    way(
        "from Fortran with no underscore",
        "cc -c $R/main.c; mpif90 -w -DBINDING=77 -fno-underscoring main.o $R/ring.F90 -o ring",
        "./ring",
    ),
];

/// The way through the module `mpi_f08`.
pub const FROM_F08: Way =
    way("from mpi_f08", "cc -c $R/main.c; mpif90 $W -DBINDING=8 main.o $R/ring.F90 -o ring", "./ring");
/// The way through the large-count calls of `mpi_f08`, which came with MPI 4.
pub const WITH_LARGE_COUNTS: Way = way(
    "from mpi_f08 with large counts",
    "cc -c $R/main.c; mpif90 $W -DBINDING=8 -DLARGE main.o $R/ring.F90 -o ring",
    "./ring",
);

/// Runs the program after `wrapper`. Returns the job, and the files of MPI and hwloc that its ranks loaded.
fn launch(sandbox: &Sandbox, way: &Way, wrapper: &str) -> (Finished, BTreeSet<String>) {
    let Way { before, program, .. } = way;
    let logging = "LD_DEBUG=libs LD_DEBUG_OUTPUT=loader/log";
    let job = sandbox.run(&format!(
        "rm -rf out loader; mkdir loader; mpirun -n 2 env {logging} {before} {wrapper} {program}"
    ));
    let listing = sandbox.run("sed -n 's/.*calling init: //p' loader/*").ok().stdout;
    let is_of_interest = |path: &&str| ["/libmpi", "/libhwloc.so."].iter().any(|name| path.contains(name));
    (job, listing.lines().filter(is_of_interest).map(String::from).collect())
}

/// Asserts that the recording `out` has every message of the ring, and the program's own call site for the
/// sends.
fn assert_counted(sandbox: &Sandbox, name: &str) {
    let ring: Matrix = [(0, 1), (1, 0)].map(|pair| (pair, (10, 400))).into();
    assert_eq!((sandbox.matrix("out", "p2p"), sandbox.received("out")), (ring.clone(), ring), "{name}");
    let report = sandbox.report("out");
    assert!(report["complete"] == true && report["nodes"][0]["cores"].as_u64() > Some(0), "{name}");
    let sites = report["call_sites"].as_array().unwrap();
    let sends: Vec<_> =
        sites.iter().filter(|site| site["mpi"].as_str().unwrap().starts_with("MPI_Isend")).collect();
    let is_the_programs = |module: &str| {
        ["/ring", "/ring.so"].iter().any(|it| module.ends_with(it)) || module.contains("mpi4py")
    };
    assert!(
        matches!(sends[..], [site] if site["calls"] == 20 && is_the_programs(site["module"].as_str().unwrap())),
        "{name}: {sends:?}"
    );
}

/// Builds and runs each of the `ways`, bare and recorded. The status, the output and the loaded MPI and hwloc
/// libraries must be the same. Finally it asserts the same of a job in which rankscope is disabled.
pub fn check(mut sandbox: Sandbox, ways: &[&[Way]]) {
    sandbox.set("R", source("tests/fixtures/programs/linking").to_str().unwrap());
    sandbox.set("W", WARNINGS);
    sandbox.set("LIBRARY", &format!("{WARNINGS} -shared -fPIC"));
    sandbox.set("RANKSCOPE_DISPLAY", "none");
    sandbox.set("RANKSCOPE_OUTPUT", "out");
    for way in &ways.concat() {
        println!("{}", way.name);
        sandbox.run(&way.build.replace("$LINK", LINK)).ok();
        let (bare, libraries) = launch(&sandbox, way, if way.has_hooks { "RANKSCOPE_DISABLE=1" } else { "" });
        assert!(bare.code == way.status && bare.stdout.contains("2 ranks, sum 55"), "{}: {bare:?}", way.name);
        let from_prefix = libraries
            .iter()
            .filter(|path| path.contains("/libmpi") && path.starts_with(sandbox.mpi_prefix()));
        assert!(from_prefix.count() > 0, "{}: {libraries:?}", way.name);
        for wrapper in ["rankscope run --"].into_iter().chain(way.has_hooks.then_some("")) {
            let (job, loaded) = launch(&sandbox, way, wrapper);
            assert_eq!(
                (job.code, &job.stdout, job.messages(), &loaded),
                (bare.code, &bare.stdout, vec![], &libraries),
                "{}: {}",
                way.name,
                job.stderr
            );
            assert_counted(&sandbox, way.name);
        }
    }
    let library = FROM_C_AND_PYTHON.iter().find(|way| way.name == "through a library").unwrap();
    sandbox.run(library.build).ok();
    let [(bare, libraries), (disabled, loaded)] =
        ["", "RANKSCOPE_DISABLE=1 rankscope run --"].map(|wrapper| launch(&sandbox, library, wrapper));
    assert_eq!((disabled.clean().stdout, loaded, sandbox.list("out")), (bare.stdout, libraries, vec![]));
}
