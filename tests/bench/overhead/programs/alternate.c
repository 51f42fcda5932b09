/* A library that measures what a profiling tool adds to LAMMPS's melt example on 2 ranks, within a single run.
 *
 * It is preloaded in front of the tool, and divides the run into pairs of blocks of two steps each. One block of a pair
 * passes its MPI calls to the tool, and the other straight to MPI. Their order is random, so neither drift in the
 * machine's speed nor any period of the program can favour one. It prints three figures, in percent:
 *
 * calls:   how much longer a block takes with the tool, as the mean over the middle half of the pairs.
 * error:   the standard error of that mean, from its scatter among 16 parts of the run.
 * threads: the CPU time of the ranks' other threads, as a share of the ranks' time.
 *
 * If $PLANTED_PERCENT is set, each block with the tool is made that much longer, to check the method. */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <math.h>
#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

/* Melt on 2 ranks calls MPI_Wait 4 times in a step. No request is pending afterwards, so that is a safe point at which
 * to switch. */
enum { WAITS_PER_BLOCK = 8, MAX_PAIRS = 1 << 18, PARTS = 16 };
static double added[MAX_PAIRS], first_s, first_threads_s;
static int pairs, uses_tool = 1;

/* MPI is reached only through dlsym. If this library imported PMPI_ names, rankscope would take it for a profiling
 * tool, and put its own wrappers in front of it. */
#define NEXT(name) ((__typeof__(name) *)dlsym(RTLD_NEXT, #name))
#define CALL(name, ...) \
    ({ \
        static __typeof__(MPI_##name) *next[2]; \
        if (!next[0]) next[0] = NEXT(PMPI_##name), next[1] = NEXT(MPI_##name); \
        next[uses_tool](__VA_ARGS__); \
    })

static double seconds(clockid_t clock) {
    struct timespec now;
    clock_gettime(clock, &now);
    return now.tv_sec + 1e-9 * now.tv_nsec;
}

static double other_threads_s(void) {
    return seconds(CLOCK_PROCESS_CPUTIME_ID) - seconds(CLOCK_THREAD_CPUTIME_ID);
}

/* Ends a block. Every rank draws the same random numbers, so all switch together. */
static void end_block(void) {
    static double start_s, block_s[2], planted;
    static unsigned blocks, seed = 1;
    double now_s = seconds(CLOCK_MONOTONIC);
    if (blocks == 0) {
        first_s = start_s = now_s, first_threads_s = other_threads_s();
        planted = getenv("PLANTED_PERCENT") ? atof(getenv("PLANTED_PERCENT")) / 100 : 0;
    }
    for (double end_s = now_s + uses_tool * planted * (now_s - start_s); now_s < end_s;) now_s = seconds(CLOCK_MONOTONIC);
    block_s[uses_tool] = now_s - start_s, start_s = now_s;
    if (blocks > 0 && blocks % 2 == 0 && pairs < MAX_PAIRS) added[pairs++] = 200 * (block_s[1] - block_s[0]) / (block_s[1] + block_s[0]);
    uses_tool = blocks++ % 2 == 0 ? rand_r(&seed) >> 8 & 1 : !uses_tool;
}

int MPI_Send(const void *data, int count, MPI_Datatype type, int to, int tag, MPI_Comm comm) {
    return CALL(Send, data, count, type, to, tag, comm);
}

int MPI_Irecv(void *data, int count, MPI_Datatype type, int from, int tag, MPI_Comm comm, MPI_Request *request) {
    return CALL(Irecv, data, count, type, from, tag, comm, request);
}

int MPI_Wait(MPI_Request *request, MPI_Status *status) {
    static int waits;
    int code = CALL(Wait, request, status);
    if (++waits % WAITS_PER_BLOCK == 0) end_block();
    return code;
}

int MPI_Allreduce(const void *own, void *all, int count, MPI_Datatype type, MPI_Op op, MPI_Comm comm) {
    return CALL(Allreduce, own, all, count, type, op, comm);
}

int MPI_Sendrecv(const void *out, int sent, MPI_Datatype sent_type, int to, int sent_tag, void *in, int capacity,
                 MPI_Datatype type, int from, int tag, MPI_Comm comm, MPI_Status *status) {
    return CALL(Sendrecv, out, sent, sent_type, to, sent_tag, in, capacity, type, from, tag, comm, status);
}

static int ascending(const void *a, const void *b) {
    return (*(const double *)a > *(const double *)b) - (*(const double *)a < *(const double *)b);
}

/* Sorts the values, and returns the mean of their middle half. */
static double middle_mean(double *values, int count) {
    double sum = 0;
    qsort(values, count, sizeof *values, ascending);
    for (int at = count / 4; at < count - count / 4; at++) sum += values[at];
    return sum / (count - count / 4 * 2);
}

int MPI_Finalize(void) {
    double own = 50 * (other_threads_s() - first_threads_s) / (seconds(CLOCK_MONOTONIC) - first_s), threads;
    double mean = 0, squares = 0;
    int rank;
    NEXT(PMPI_Comm_rank)(MPI_COMM_WORLD, &rank);
    NEXT(PMPI_Allreduce)(&own, &threads, 1, MPI_DOUBLE, MPI_SUM, MPI_COMM_WORLD);
    for (int part = 0; part < PARTS; part++) {
        double part_mean = middle_mean(added + part * (pairs / PARTS), pairs / PARTS);
        mean += part_mean / PARTS, squares += part_mean * part_mean;
    }
    double error = sqrt((squares / PARTS - mean * mean) / (PARTS - 1));
    if (rank == 0) printf("figure calls %f\nfigure error %f\nfigure threads %f\n", mean, error, threads);
    return NEXT(MPI_Finalize)();
}
