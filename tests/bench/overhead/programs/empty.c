/* Only initialises and finalises MPI, so that its wall time shows what a tool adds to those two calls. */
#include <mpi.h>

int main(int argc, char **argv) {
    MPI_Init(&argc, &argv);
    return MPI_Finalize();
}
