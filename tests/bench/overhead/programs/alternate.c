/* A library that measures what a profiling tool adds to LAMMPS's melt example, within a single run.
 *
 * It is preloaded in front of the tool, and divides the run into blocks of 100 steps. In odd blocks it passes MPI calls
 * to the tool, and in even blocks straight to MPI. Each block with the tool is compared with the mean of the two blocks
 * beside it, so drift in the machine's speed cancels. The median is printed, in percent, as `figure added VALUE`. */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>

/* Melt on 2 ranks calls MPI_Sendrecv 15 times in 100 steps, each time with no request pending, so that is a
 * safe point at which to switch. */
enum { CALLS_PER_BLOCK = 15, MAX_BLOCKS = 1 << 16 };
/* Block n ends at the time ends[n], and `blocks` is the number of the block in progress. */
static double ends[MAX_BLOCKS];
static int blocks;

/* MPI is reached only through dlsym. If this library imported PMPI_ names, rankscope would take it for a profiling
 * tool, and put its own wrappers in front of it. */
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

int MPI_Sendrecv(const void *out, int sent, MPI_Datatype sent_type, int to, int sent_tag, void *in, int capacity,
                 MPI_Datatype type, int from, int tag, MPI_Comm comm, MPI_Status *status) {
    static int calls;
    if (calls++ % CALLS_PER_BLOCK == 0 && blocks < MAX_BLOCKS) ends[blocks++] = NEXT(PMPI_Wtime)();
    FORWARD(Sendrecv, out, sent, sent_type, to, sent_tag, in, capacity, type, from, tag, comm, status);
}

static int ascending(const void *a, const void *b) {
    return (*(const double *)a > *(const double *)b) - (*(const double *)a < *(const double *)b);
}

int MPI_Finalize(void) {
    static double added[MAX_BLOCKS / 2];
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
