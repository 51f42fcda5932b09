// Kokkos round MPI, so that some of its events come before and after the recording. Prints the fences that two
// kernels caused.
#include <mpi.h>

#include <Kokkos_Core.hpp>
#include <cstdio>

static int fences;
// The library's own calls come here too. The Serial back end has nothing to wait for.
void Kokkos::fence() { fences++; }

static void simulate(int argc, char **argv) {
    Kokkos::View<double *> early("early", 1000);
    Kokkos::Profiling::pushRegion("start-up");
    MPI_Init(&argc, &argv);
    Kokkos::Profiling::popRegion();
    Kokkos::Tools::declareMetadata("mesh", "cube");

    double sum = 0;
    int forced = 0;
    for (int step = 0; step < 3; step++) {
        Kokkos::View<double *> copy(Kokkos::view_alloc("copy", Kokkos::WithoutInitializing), 1000);
        Kokkos::Profiling::pushRegion("advance");
        int before = fences;
        Kokkos::parallel_for("fill", 1000, [=](int i) { early(i) = i; });
        Kokkos::parallel_scan("prefix", 1000, [=](int i, double &part, bool) { part += early(i); });
        forced += fences - before;
        Kokkos::deep_copy(copy, early);
        Kokkos::parallel_reduce("norm", 1000, [=](int i, double &part) { part += copy(i); }, sum);
        Kokkos::Profiling::popRegion();
    }
    // What Kokkos does round a kernel on a GPU, which this build of it cannot run.
    uint64_t kernel = 0;
    Kokkos::Tools::beginParallelFor("launch<Functor<" + std::string(2000, 'T') + ">>",
                                    uint32_t(Kokkos::Tools::Experimental::DeviceType::Cuda) << 24, &kernel);
    Kokkos::Tools::endParallelFor(kernel);

    Kokkos::Profiling::pushRegion("wind-down");
    MPI_Finalize();
    Kokkos::parallel_for("late", 1000, [=](int i) { early(i) = 0; });
    Kokkos::Profiling::popRegion();
    std::printf("sum %.0f, %s\n", sum, forced ? "fenced" : "unfenced");
}

int main(int argc, char **argv) {
    Kokkos::ScopeGuard kokkos(argc, argv);
    simulate(argc, argv);
}
