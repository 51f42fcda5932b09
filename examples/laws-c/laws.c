/* A program whose parts follow known laws of a size n, to try `rankscope model` on. It has no hooks.
 *
 * Each part spins for the time that its law gives, so the laws hold on any machine.
 *
 *     mpicc -O2 -g laws.c -o laws                           # the parts are sampled functions
 *     mpicc -O2 -g -finstrument-functions laws.c -o laws    # the parts are tasks
 *     mpirun -n 2 rankscope run -o n8 -- ./laws 8 [STEPS] */
#include <mpi.h>
#include <stdlib.h>
#include <time.h>

#define PART(name, microseconds) \
    __attribute__((noinline)) static void name(double n) { \
        struct timespec start, now; \
        (void)n; \
        clock_gettime(CLOCK_MONOTONIC, &start); \
        do clock_gettime(CLOCK_MONOTONIC, &now); \
        while ((now.tv_sec - start.tv_sec) * 1e6 + (now.tv_nsec - start.tv_nsec) / 1e3 < (microseconds)); \
    }
PART(read_input, 50000)
PART(assemble, 500 * n)
PART(solve, 50 * n * n)
PART(couple, 3 * n * n * n)
PART(check_pairs, 0.002 * n * n * n * n)
PART(log_step, 20)

/* Sends a face of n by n numbers to the next rank. */
__attribute__((noinline)) static void exchange(double *face, int n) {
    int rank, ranks;
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &ranks);
    MPI_Sendrecv_replace(face, n * n, MPI_DOUBLE, (rank + 1) % ranks, 0, (rank + ranks - 1) % ranks, 0, MPI_COMM_WORLD,
                         MPI_STATUS_IGNORE);
}

int main(int argc, char **argv) {
    MPI_Init(&argc, &argv);
    int n = argc > 1 ? atoi(argv[1]) : 8, steps = argc > 2 ? atoi(argv[2]) : 100;
    double *face = calloc((size_t)n * n, sizeof *face), residual = 0;
    read_input(n);
    for (int step = 0; step < steps; step++) {
        assemble(n);
        exchange(face, n);
        solve(n);
        couple(n);
        check_pairs(n);
        MPI_Allreduce(MPI_IN_PLACE, &residual, 1, MPI_DOUBLE, MPI_SUM, MPI_COMM_WORLD);
        log_step(n);
    }
    free(face);
    return MPI_Finalize();
}
