// A program without hooks. Its only MPI calls in most steps are those of an inlined member function.
#include <mpi.h>
#include <unistd.h>

namespace grid {
template <typename Value> struct Halo {
    Value edges[2] = {}, ghosts[2] = {};

    [[gnu::always_inline]] void swap() {
        for (volatile int side = 0; side < 2; side = side + 1)
            MPI_Sendrecv(edges + side, 1, MPI_DOUBLE, 0, 0, ghosts + side, 1, MPI_DOUBLE, 0, 0, MPI_COMM_SELF, MPI_STATUS_IGNORE);
    }
};
}  // namespace grid

int main(int argc, char **argv) {
    MPI_Init(&argc, &argv);
    grid::Halo<double> halo;
    for (int step = 0; step < 40; step++) {
        halo.swap();
        usleep(8000);
        if (step % 10 == 0) MPI_Barrier(MPI_COMM_WORLD);
    }
    MPI_Finalize();
}
