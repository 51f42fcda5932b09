/* The time that a preloaded tool adds to an MPI call: batches through MPI_ and PMPI_ alternate on one rank. */
#include <mpi.h>
#include <stdio.h>

enum { BATCHES = 200, ROUNDS = 2000 };

#define BATCH(P, best) do { \
    double start = PMPI_Wtime(); \
    for (int round = 0; round < ROUNDS; round++) { \
        P##Irecv(&in, 1, MPI_DOUBLE, 0, 0, MPI_COMM_WORLD, &requests[0]); \
        P##Isend(&out, 1, MPI_DOUBLE, 0, 0, MPI_COMM_WORLD, &requests[1]); \
        P##Waitall(2, requests, MPI_STATUSES_IGNORE); \
    } \
    double ns = (PMPI_Wtime() - start) * 1e9 / (3 * ROUNDS); \
    if (ns < best) best = ns; \
} while (0)

int main(int argc, char **argv) {
    double in, out = 0, bare = 1e99, wrapped = 1e99;
    MPI_Request requests[2];
    MPI_Init(&argc, &argv);
    for (int batch = 0; batch < BATCHES; batch++) {
        BATCH(PMPI_, bare);
        BATCH(MPI_, wrapped);
    }
    printf("bare %.0f ns, wrapped %.0f ns, added %.0f ns a call\n", bare, wrapped, wrapped - bare);
    return MPI_Finalize();
}
