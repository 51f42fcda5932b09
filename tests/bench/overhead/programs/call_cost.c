/* Measures what a preloaded tool adds to an MPI call, on one rank that sends to itself.
 *
 * Batches of calls through MPI_ names, which the tool wraps, alternate with batches through PMPI_ names, which it does
 * not. Given a number of rounds as its argument, it runs one pair of batches of each kind for callgrind to count. */
#include "bench.h"

static int rounds = 1000, batches = 150;
/* The time without a wrapped call before each pair of batches. Bare batches fill it, because after a sleep or a loop of
 * clock readings the next batches run up to 40% slower. */
static int pause_us;
static double in[2], out[2];
/* A communicator from MPI_Comm_split, a derived datatype, and a receive that no message matches until the end. */
static MPI_Comm split;
static MPI_Datatype derived;
static MPI_Request pending;

#define EXCHANGE(P, type, comm) \
    for (int round = 0; round < rounds; round++) { \
        MPI_Request requests[2]; \
        P##Irecv(in, 1, type, 0, 0, comm, &requests[0]); \
        P##Isend(out, 1, type, 0, 0, comm, &requests[1]); \
        P##Waitall(2, requests, MPI_STATUSES_IGNORE); \
    }

/* Defines the five kinds of batch for the prefix P, which is MPI_ or PMPI_. */
#define BATCHES(P, kind) \
    static NOINLINE void kind##_exchange(void) { EXCHANGE(P, MPI_DOUBLE, WORLD) } \
    static NOINLINE void kind##_derived(void) { EXCHANGE(P, derived, split) } \
    static NOINLINE void kind##_sendrecv(void) { \
        for (int round = 0; round < rounds; round++) \
            P##Sendrecv(out, 1, MPI_DOUBLE, 0, 0, in, 1, MPI_DOUBLE, 0, 0, WORLD, MPI_STATUS_IGNORE); \
    } \
    static NOINLINE void kind##_allreduce(void) { \
        for (int round = 0; round < rounds; round++) P##Allreduce(out, in, 1, MPI_DOUBLE, MPI_SUM, split); \
    } \
    static NOINLINE void kind##_test(void) { \
        for (int round = 0, done; round < rounds; round++) P##Test(&pending, &done, MPI_STATUS_IGNORE); \
    }
BATCHES(PMPI_, bare)
BATCHES(MPI_, wrapped)

/* Each round of a path's batches makes `calls` calls. */
static const struct path {
    const char *name;
    void (*bare)(void), (*wrapped)(void);
    int calls;
} paths[] = {
    {"exchange", bare_exchange, wrapped_exchange, 3},    {"derived", bare_derived, wrapped_derived, 3},
    {"sendrecv", bare_sendrecv, wrapped_sendrecv, 1},    {"allreduce", bare_allreduce, wrapped_allreduce, 1},
    {"test", bare_test, wrapped_test, 1},
};

/* Prints the time per call that the wrapped batches take beyond the bare ones. */
static void compare(const struct path *path) {
    double bare_ns = 0, wrapped_ns = 0;
    for (int batch = 0; batch < batches; batch++) {
        for (double until_ns = clock_ns(CLOCK_MONOTONIC) + 1e3 * pause_us; clock_ns(CLOCK_MONOTONIC) < until_ns;) path->bare();
        keep_fastest(&bare_ns, path->bare, path->calls * rounds);
        keep_fastest(&wrapped_ns, path->wrapped, path->calls * rounds);
    }
    figure(path->name, wrapped_ns - bare_ns);
}

/* callgrind counts only inside this function. The empty asm prevents a tail call, which would leave it early. */
static NOINLINE void counted(void (*batch)(void)) {
    batch();
    __asm__ volatile("");
}

static void count(const struct path *path) {
    /* A first, uncounted pair takes care of lazy binding and the tool's set-up. */
    path->bare();
    path->wrapped();
    counted(path->bare);
    counted(path->wrapped);
}

int main(int argc, char **argv) {
    double never;
    MPI_Init(&argc, &argv);
    MPI_Comm_split(WORLD, 0, 0, &split);
    MPI_Type_contiguous(1, MPI_DOUBLE, &derived);
    MPI_Type_commit(&derived);
    MPI_Irecv(&never, 1, MPI_DOUBLE, 0, 1, WORLD, &pending);
    if (getenv("PAUSE_US")) pause_us = atoi(getenv("PAUSE_US"));
    if (argc > 1) rounds = atoi(argv[1]);
    for (size_t at = 0; at < sizeof paths / sizeof *paths; at++) (argc > 1 ? count : compare)(&paths[at]);
    figure("clocks", two_clocks_ns());
    MPI_Send(out, 1, MPI_DOUBLE, 0, 1, WORLD);
    MPI_Wait(&pending, MPI_STATUS_IGNORE);
    return MPI_Finalize();
}
