//! A temporary folder in which a test runs shell commands, with `rankscope` on the `PATH`.
//!
//! Commands can use the variables `$SOURCE` (the source tree) and `$BUILT` (the folder of the programs that
//! cargo has built). Unless the sandbox is offline, they also have `$STAGE` (the staged installation), `$MPI`
//! (`openmpi`, `mpich` or `abi`) and `$PYTHON` (a Python with mpi4py). The MPIs are set up to use only shared memory
//! and loopback.

use std::collections::BTreeMap;
use std::fs::Permissions;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::Duration;

use rankscope_format::Segment;
use rankscope_model::communication::{Peer, TrafficKind};
use rankscope_store::Reader;
use rankscope_store::run::Run;
use serde_json::Value;
use tempfile::TempDir;

use crate::machine_share::MachineShare;
use crate::process::{Finished, Running, wait_for};

/// The compiler flags that make every warning an error.
pub const WARNINGS: &str = "-Wall -Wextra -Werror";
/// The flags that link a program to the installed library.
pub const LINK: &str = "$(pkg-config --cflags --libs rankscope-$MPI)";

/// A traffic matrix: the messages and bytes for each pair of sender and receiver.
pub type Matrix = BTreeMap<(u32, u32), (u64, u64)>;

/// Returns the path of a file in the folder of the programs that cargo has built.
pub fn built(name: &str) -> PathBuf {
    std::env::current_exe().unwrap().ancestors().nth(2).unwrap().join(name)
}

/// Returns the prefix that `make test` has installed into.
pub fn stage() -> PathBuf {
    built("../stage").canonicalize().expect("run `make test`, which installs what these tests use")
}

/// Returns the path of a file in the source tree.
pub fn source(path: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).parent().unwrap().join(path)
}

/// The two families of MPI that rankscope has a library for.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Mpi {
    /// Open MPI.
    Open,
    /// MPICH, or an MPI with its ABI.
    Mpich,
}

impl Mpi {
    /// Returns the suffix of Debian's tools for this MPI, which is also that of rankscope's library for it.
    pub fn name(self) -> &'static str {
        if self == Self::Open { "openmpi" } else { "mpich" }
    }
}

/// A test's temporary folder, and the environment of the commands that it runs there.
pub struct Sandbox {
    /// The MPI that commands use. It has no meaning in an offline sandbox.
    pub mpi: Mpi,
    /// Where the MPI is installed, unless it is Debian's.
    prefix: Option<PathBuf>,
    /// Whether programs are compiled for the MPI-5 standard ABI.
    has_standard_abi: bool,
    folder: TempDir,
    /// The `TMPDIR` of the commands. Launchers that start at the same time would race for a shared one.
    _temporary: TempDir,
    variables: Vec<(String, String)>,
    share: MachineShare,
}

impl Sandbox {
    /// Makes a sandbox for a test that starts no MPI job. `rankscope` is the command that cargo has built, so no
    /// installation is needed. Any number of such sandboxes run at the same time.
    pub fn offline() -> Self {
        assert!(
            built("rankscope").exists(),
            "run `make check`, which builds the command that this test uses"
        );
        Self::with_command_in(&built(""), Mpi::Open)
    }

    fn with_command_in(bin: &Path, mpi: Mpi) -> Self {
        let [folder, temporary] = [(); 2].map(|()| TempDir::new().unwrap());
        // One test runs its job as another user.
        std::fs::set_permissions(&temporary, Permissions::from_mode(0o1777)).unwrap();
        let variables = [
            ("PATH", format!("{}:{}", bin.display(), std::env::var("PATH").unwrap())),
            ("SOURCE", source("").display().to_string()),
            ("BUILT", built("").display().to_string()),
            ("TMPDIR", temporary.path().display().to_string()),
        ];
        let variables = variables.map(|(name, value)| (name.into(), value)).into();
        let share = MachineShare::default();
        Self { mpi, prefix: None, has_standard_abi: false, folder, _temporary: temporary, variables, share }
    }

    /// Like [`Sandbox::new`], but no other test runs a job while this sandbox exists.
    pub fn exclusive(mpi: Mpi) -> Self {
        let sandbox = Self::new(mpi);
        sandbox.make_exclusive();
        sandbox
    }

    /// Waits until no other test runs a job, and keeps it so until the sandbox is dropped. A test needs this if it
    /// asserts anything about time, CPU use or binding, or if it keeps every core busy.
    pub fn make_exclusive(&self) {
        self.share.take_all();
    }

    /// Makes a sandbox with the staged installation and Debian's build of `mpi`. One other test may run its jobs at
    /// the same time. A test must drop one such sandbox before it makes the next, or it may wait for itself.
    pub fn new(mpi: Mpi) -> Self {
        let mut sandbox = Self::with_command_in(&stage().join("bin"), mpi);
        sandbox.share.take_one();
        for (name, value) in [
            ("STAGE", stage().to_str().unwrap()),
            ("PKG_CONFIG_PATH", stage().join("lib/pkgconfig").to_str().unwrap()),
            ("PYTHON", built("../venv/bin/python").to_str().unwrap()),
            ("PYTHONPATH", source("adapters/python/src").to_str().unwrap()),
            ("PYTHONDONTWRITEBYTECODE", "1"),
            ("MPI", mpi.name()),
            ("MPI4PY_MPIABI", mpi.name()),
            ("LD_LIBRARY_PATH", built("../venv/mpich-abi").to_str().unwrap()),
            ("OMPI_ALLOW_RUN_AS_ROOT", "1"),
            ("OMPI_ALLOW_RUN_AS_ROOT_CONFIRM", "1"),
            ("OMPI_MCA_rmaps_base_oversubscribe", "1"),
            ("OMPI_MCA_mpi_yield_when_idle", "1"),
            ("OMPI_MCA_pml", "ob1,monitoring"),
            ("OMPI_MCA_btl", "self,vader,tcp"),
            ("OMPI_MCA_btl_vader_single_copy_mechanism", "none"),
            ("OMPI_MCA_btl_tcp_if_include", "lo"),
            ("OMPI_MCA_oob_tcp_if_include", "lo"),
            ("OMPI_MCA_if_base_do_not_resolve", "1"),
            ("UCX_TLS", "self,sysv,posix"),
            ("HYDRA_IFACE", "lo"),
            // The MPIs' own hwloc would probe the X displays. Xlib ends a process whose display closes meanwhile, as
            // another test's may.
            ("HWLOC_PLUGINS_BLACKLIST", "hwloc_gl"),
        ] {
            sandbox.set(name, value);
        }
        sandbox
    }

    /// Like [`Sandbox::new`], but with one of the MPIs that `scripts/mpis.sh` installs, such as `pypi-mpich`.
    pub fn with_mpi_from(name: &str) -> Self {
        let prefix = built("../mpis").join(name).canonicalize().expect("run `make test` or `make test-all`");
        let mut sandbox = Self::new(if name.ends_with("openmpi") { Mpi::Open } else { Mpi::Mpich });
        let inside = |path: &str| prefix.join(path).to_str().unwrap().to_owned();
        sandbox.variables.retain(|(name, _)| !["LD_LIBRARY_PATH", "MPI4PY_MPIABI"].contains(&&**name));
        if name.starts_with("pypi") {
            sandbox.set("PYTHON", &inside("bin/python"));
        } else {
            sandbox.set("MPI4PY_LIBMPI", &inside("lib"));
            sandbox.set("LD_LIBRARY_PATH", &inside("mpich-abi"));
        }
        for (name, value) in [
            ("OMPI_MCA_pml", "ob1"),
            ("OMPI_MCA_btl", "self,sm"),
            ("PRTE_MCA_rmaps_default_mapping_policy", ":oversubscribe"),
            ("OMPI_CC", "gcc"),
            ("OMPI_FC", "gfortran"),
            ("MPICH_CC", "gcc"),
            ("MPICH_FC", "gfortran"),
            ("UCX_TLS", "self,sm"),
            ("FI_PROVIDER", "tcp"),
            ("FI_TCP_IFACE", "lo"),
            ("I_MPI_FABRICS", "shm"),
            ("I_MPI_HYDRA_IFACE", "lo"),
            ("I_MPI_ROOT", &inside("")),
        ] {
            sandbox.set(name, value);
        }
        sandbox.prefix = Some(prefix);
        sandbox
    }

    /// Makes a sandbox with PyPI's MPICH, in which C and C++ programs are compiled for the MPI-5 standard ABI.
    pub fn with_standard_abi() -> Self {
        let mut sandbox = Self { has_standard_abi: true, ..Self::with_mpi_from("pypi-mpich") };
        sandbox.set("MPI", "abi");
        sandbox
    }

    /// Returns what the paths of this MPI's libraries start with.
    pub fn mpi_prefix(&self) -> &str {
        self.prefix.as_ref().map_or("/", |prefix| prefix.to_str().unwrap())
    }

    /// Sets an environment variable for all later commands.
    pub fn set(&mut self, name: &str, value: &str) {
        self.variables.push((name.into(), value.into()));
    }

    /// Returns the path of a file in the sandbox.
    pub fn path(&self, name: &str) -> PathBuf {
        self.folder.path().join(name)
    }

    /// Creates an empty file. Test programs poll for such files, to learn when to go on or to end.
    pub fn touch(&self, name: &str) {
        std::fs::write(self.path(name), "").unwrap();
    }

    /// Returns the ids of the processes whose working directory is the sandbox.
    pub fn processes(&self) -> Vec<i32> {
        let folder = self.path("").canonicalize().unwrap();
        // Errors are expected: a process may end while it is being looked at.
        let entries = std::fs::read_dir("/proc").unwrap().flatten();
        let ids = entries.filter_map(|entry| entry.file_name().to_str()?.parse().ok());
        ids.filter(|id| std::fs::read_link(format!("/proc/{id}/cwd")).is_ok_and(|cwd| cwd == folder))
            .collect()
    }

    /// Waits until a `rankscope render` process runs in the sandbox, and returns its id.
    pub fn await_renderer(&self) -> i32 {
        let is_renderer = |id: &i32| {
            std::fs::read_to_string(format!("/proc/{id}/cmdline"))
                .is_ok_and(|line| line.contains("\0render\0"))
        };
        wait_for("the renderer", || self.processes().into_iter().find(is_renderer))
    }

    /// Returns the sorted names in a folder of the sandbox, or none if the folder does not exist. A recording's
    /// index is left out, because whether there is one depends on its size, and so on the speed of the job.
    pub fn list(&self, folder: &str) -> Vec<String> {
        let entries = std::fs::read_dir(self.path(folder)).into_iter().flatten();
        let mut names: Vec<_> =
            entries.map(|entry| entry.unwrap().file_name().into_string().unwrap()).collect();
        names.retain(|name| !name.ends_with(".index"));
        names.sort();
        names
    }

    /// Starts a bash command in the sandbox. The words `mpirun`, `mpicc`, `mpicxx` and `mpif90` stand for
    /// this MPI's tools if spaces surround them. The caller's `RANKSCOPE_*`, display and make variables are
    /// not passed on.
    pub fn start(&self, line: &str) -> Running {
        let words = line.split(' ').map(|word| match word {
            "mpirun" | "mpicc" | "mpicxx" | "mpif90" => match &self.prefix {
                Some(prefix) if self.has_standard_abi && word != "mpirun" => {
                    format!("'{}/bin/{word}_abi'", prefix.display())
                }
                Some(prefix) => format!("'{}/bin/{word}'", prefix.display()),
                None => format!("{word}.{}", self.mpi.name()),
            },
            _ => word.into(),
        });
        let mut command = Command::new("bash");
        command
            .args(["-e", "-o", "pipefail", "-c", &words.collect::<Vec<_>>().join(" ")])
            .current_dir(&self.folder);
        for (name, _) in std::env::vars() {
            if name.starts_with("RANKSCOPE_") || name.ends_with("DISPLAY") || name.contains("MAKE") {
                command.env_remove(name);
            }
        }
        Running::start(command.envs(self.variables.iter().cloned()))
    }

    /// Runs a command as [`Sandbox::start`] does, and waits for its end.
    #[track_caller]
    pub fn run(&self, line: &str) -> Finished {
        self.start(line).finish()
    }

    /// Runs a command that must succeed and that compiles Rust, so it gets 25 minutes.
    #[track_caller]
    pub fn build(&self, line: &str) {
        self.start(line).finish_within(Duration::from_secs(1500)).ok();
    }

    /// Builds a C program of `tests/fixtures/programs` into the sandbox, named as its file without the
    /// extension. Warnings are errors.
    #[track_caller]
    pub fn compile(&self, file: &str, flags: &str) {
        self.compile_with("mpicc", file, flags);
    }

    /// Like [`Sandbox::compile`], for C++.
    #[track_caller]
    pub fn compile_cpp(&self, file: &str, flags: &str) {
        self.compile_with("mpicxx", file, flags);
    }

    /// Like [`Sandbox::compile`], for Fortran.
    #[track_caller]
    pub fn compile_fortran(&self, file: &str, flags: &str) {
        self.compile_with("mpif90", file, flags);
    }

    #[track_caller]
    fn compile_with(&self, compiler: &str, file: &str, flags: &str) {
        let program = Path::new(file).file_stem().unwrap().display();
        self.run(&format!(
            "{compiler} {WARNINGS} $SOURCE/tests/fixtures/programs/{file} -o {program} {flags}"
        ))
        .ok();
    }

    /// Runs `program` on `ranks` ranks under `rankscope run`, which records into `out` and draws nothing.
    #[track_caller]
    pub fn record(&self, ranks: u32, program: &str) -> Finished {
        self.run(&format!("mpirun -n {ranks} rankscope run --display none -o out -- {program}"))
    }

    /// Reads the recording of the newest launch in `folder`, as far as it has been written.
    pub fn load(&self, folder: &str) -> Run {
        let mut run = Run::default();
        Reader::new(Segment::find(&self.path(folder), None).unwrap().path()).apply_to(&mut run).unwrap();
        run
    }

    /// Returns the point-to-point matrix as the receivers counted it. [`Sandbox::matrix`] has the senders'
    /// counts.
    pub fn received(&self, folder: &str) -> Matrix {
        let mut matrix = Matrix::new();
        for (&receiver, history) in &self.load(folder).ranks {
            for (key, stats) in history.total.traffic.iter() {
                if let (TrafficKind::PointToPoint, Peer::From(sender)) = (key.kind, key.peer) {
                    let (messages, bytes) = matrix.entry((sender, receiver)).or_default();
                    (*messages, *bytes) = (*messages + stats.messages, *bytes + stats.bytes);
                }
            }
        }
        matrix
    }

    /// Returns Open MPI's launch flags for the nodes `node01`, `node02` and so on. They are simulated on this
    /// machine, and communicate over loopback.
    pub fn simulated_nodes(&mut self, nodes: usize, ranks_each: usize) -> String {
        self.run("cc -Wall -Wextra -Werror -shared -fPIC $SOURCE/tests/fixtures/programs/fake_host.c -o fake_host.so")
            .ok();
        let library = self.path("fake_host.so");
        self.set("FAKE_HOST_LIBRARY", library.to_str().unwrap());
        let hosts: Vec<_> = (1..=nodes).map(|node| format!("node{node:02}:{ranks_each}")).collect();
        let agent =
            "--mca plm_rsh_agent $SOURCE/tests/fixtures/programs/node-agent.sh --mca plm_rsh_no_tree_spawn 1";
        format!("-n {} -H {} --bind-to none {agent}", nodes * ranks_each, hosts.join(","))
    }

    /// Returns the output of `rankscope report --json` with these arguments.
    #[track_caller]
    pub fn report(&self, arguments: &str) -> Value {
        serde_json::from_str(&self.run(&format!("rankscope report --json {arguments}")).ok().stdout).unwrap()
    }

    /// Returns the rows of one `kind`, such as `p2p`, in `rankscope export --format matrix-csv` with these
    /// arguments.
    #[track_caller]
    pub fn matrix(&self, arguments: &str, kind: &str) -> Matrix {
        let csv = self.run(&format!("rankscope export --format matrix-csv {arguments}")).clean().stdout;
        assert_eq!(csv.lines().next(), Some("kind,src,dst,messages,bytes"));
        let rows = csv.lines().filter_map(|line| line.strip_prefix(kind)?.strip_prefix(','));
        let numbers =
            rows.map(|row| row.split(',').map(|field| field.parse().unwrap()).collect::<Vec<u64>>());
        numbers.map(|row| ((row[0] as u32, row[1] as u32), (row[2], row[3]))).collect()
    }

    /// Runs a job that must succeed under Open MPI's own monitoring. Returns the job, and the point-to-point
    /// messages of the application as the monitoring counted them.
    #[track_caller]
    pub fn monitored(&self, launch_flags: &str, program: &str) -> (Finished, Matrix) {
        let folder = self.path("monitoring");
        std::fs::create_dir_all(&folder).unwrap();
        // Without the last three settings, large all-to-alls are counted as user sends.
        let job = self.run(&format!(
            "mpirun {launch_flags} --mca pml_monitoring_enable 2 --mca pml_monitoring_enable_output 3 \
             --mca pml_monitoring_filename {}/rank --mca coll_tuned_use_dynamic_rules 1 \
             --mca coll_tuned_alltoall_algorithm 2 --mca coll_tuned_alltoallv_algorithm 2 {program}",
            folder.display()
        ));
        let mut matrix = Matrix::new();
        for file in self.list("monitoring") {
            for line in std::fs::read_to_string(folder.join(file)).unwrap().lines() {
                if let ["E", sender, receiver, bytes, "bytes", messages, ..] =
                    line.split_whitespace().collect::<Vec<_>>()[..]
                {
                    let pair = (sender.parse().unwrap(), receiver.parse().unwrap());
                    matrix.insert(pair, (messages.parse().unwrap(), bytes.parse().unwrap()));
                }
            }
        }
        (job.ok(), matrix)
    }
}
