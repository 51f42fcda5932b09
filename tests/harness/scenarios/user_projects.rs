//! Builds and runs the examples against an installation, as a user outside the source tree would.

use crate::picture::Picture;
use crate::report::per_rank;
use crate::sandbox::Sandbox;

/// Asserts that a CMake C++ project, a CMake Fortran project and a Python script each record a run and get a
/// PNG with the installation at `prefix`.
pub fn assert_user_projects_record(sandbox: &Sandbox, prefix: &str) {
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
