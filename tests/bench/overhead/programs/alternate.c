/* Preloaded before a tool, this lets LAMMPS melt's calls reach it in every second block of steps, and sends the others
 * straight to MPI. Each block with the tool is compared with the two beside it, so the machine's drift cancels. */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>

/* Melt on 2 ranks calls MPI_Sendrecv 15 times in 100 steps, with no request pending. */
enum { CALLS_A_BLOCK = 15, MOST_BLOCKS = 1 << 16 };
static double ends[MOST_BLOCKS];
static int blocks;

/* MPI is reached through dlsym alone. rankscope would take a library that imports PMPI_ names for a tool, and go in
 * front of it. */
#define NEXT(name) ((__typeof__(name) *)dlsym(RTLD_NEXT, #name))
#define FORWARD(name, ...) \
    static __typeof__(MPI_##name) *tool, *bare; \
    if (!tool) tool = NEXT(MPI_##name), bare = NEXT(PMPI_##name); \
    return (blocks % 2 ? tool : bare)(__VA_ARGS__)

int MPI_Send(const void *data, int count, MPI_Datatype type, int to, int tag, MPI_Comm comm) {
    FORWARD(Send, data, count, type, to, tag, comm);
}

int MPI_Irecv(void *data, int count, MPI_Datatype type, int from, int tag, MPI_Comm comm, MPI_Request *request) {
    FORWARD(Irecv, data, count, type, from, tag, comm, request);
}

int MPI_Wait(MPI_Request *request, MPI_Status *status) { FORWARD(Wait, request, status); }

int MPI_Allreduce(const void *own, void *all, int count, MPI_Datatype type, MPI_Op op, MPI_Comm comm) {
    FORWARD(Allreduce, own, all, count, type, op, comm);
}

int MPI_Sendrecv(const void *out, int sent, MPI_Datatype sent_type, int to, int sent_tag, void *in, int room,
                 MPI_Datatype type, int from, int tag, MPI_Comm comm, MPI_Status *status) {
    static int calls;
    if (calls++ % CALLS_A_BLOCK == 0 && blocks < MOST_BLOCKS) ends[blocks++] = NEXT(PMPI_Wtime)();
    FORWARD(Sendrecv, out, sent, sent_type, to, sent_tag, in, room, type, from, tag, comm, status);
}

static int ascending(const void *a, const void *b) {
    return (*(const double *)a > *(const double *)b) - (*(const double *)a < *(const double *)b);
}

int MPI_Finalize(void) {
    static double added[MOST_BLOCKS / 2];
    int rank, count = 0;
    NEXT(PMPI_Comm_rank)(MPI_COMM_WORLD, &rank);
    for (int block = 3; block + 1 < blocks; block += 2) {
        double with = ends[block] - ends[block - 1], without = (ends[block + 1] - ends[block - 2] - with) / 2;
        added[count++] = 100 * (with / without - 1);
    }
    qsort(added, count, sizeof *added, ascending);
    if (rank == 0 && count > 0) printf("figure added %f\n", added[count / 2]);
    return NEXT(MPI_Finalize)();
}
