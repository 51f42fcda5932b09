/* Twelve even steps, but for a slow one, the fifth, and an uneven one, the tenth. */
#include <mpi.h>
#include <rankscope.h>
#include <unistd.h>

int main(int argc, char **argv) {
    int rank;
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    for (int step = 1; step <= 12; step++) {
        int ms = 100;
        if (step == 5) ms = 1300;
        if (step == 10) ms = rank == 1 ? 500 : 0;
        for (int slept = 0; slept < ms; slept += 100) usleep(100000);
        MPI_Barrier(MPI_COMM_WORLD);
        rankscope_step();
    }
    MPI_Finalize();
    return 0;
}
