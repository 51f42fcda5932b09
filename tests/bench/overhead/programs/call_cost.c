/* Measures what a preloaded tool adds to an MPI call, on one rank that sends to itself.
 *
 * Batches of calls through MPI_ names, which the tool wraps, alternate with batches through PMPI_ names, which it does
 * not. Given a number of rounds as its argument, it runs one such pair of batches for callgrind to count instead. */
#include "bench.h"

static int rounds = 1000;
static double in, out;

/* Defines the three kinds of batch for the prefix P, which is MPI_ or PMPI_. */
#define BATCHES(P, kind) \
    static NOINLINE void kind##_exchange(void) { \
        for (int round = 0; round < rounds; round++) { \
            MPI_Request requests[2]; \
            P##Irecv(&in, 1, MPI_DOUBLE, 0, 0, WORLD, &requests[0]); \
            P##Isend(&out, 1, MPI_DOUBLE, 0, 0, WORLD, &requests[1]); \
            P##Waitall(2, requests, MPI_STATUSES_IGNORE); \
        } \
    } \
    static NOINLINE void kind##_sendrecv(void) { \
        for (int round = 0; round < rounds; round++) \
            P##Sendrecv(&out, 1, MPI_DOUBLE, 0, 0, &in, 1, MPI_DOUBLE, 0, 0, WORLD, MPI_STATUS_IGNORE); \
    } \
    static NOINLINE void kind##_allreduce(void) { \
        for (int round = 0; round < rounds; round++) P##Allreduce(&out, &in, 1, MPI_DOUBLE, MPI_SUM, WORLD); \
    }
BATCHES(PMPI_, bare)
BATCHES(MPI_, wrapped)

/* Reads the clock twice in each round, as a tool that times a call with clock_gettime must. */
static NOINLINE void two_clocks(void) {
    struct timespec now;
    for (int reading = 0; reading < 2 * rounds; reading++) clock_gettime(CLOCK_MONOTONIC, &now);
}

/* callgrind counts only inside this function. The empty asm prevents a tail call, which would leave it early. */
static NOINLINE void counted(void (*batch)(void)) {
    batch();
    __asm__ volatile("");
}

/* Prints the time per call that `wrapped` takes beyond `bare`. Each round of either makes `calls` calls. */
static void compare(const char *name, void (*bare)(void), void (*wrapped)(void), int calls) {
    double bare_ns = 0, wrapped_ns = 0;
    for (int batch = 0; batch < 150; batch++) {
        keep_fastest(&bare_ns, bare, calls * rounds);
        keep_fastest(&wrapped_ns, wrapped, calls * rounds);
    }
    figure(name, wrapped_ns - bare_ns);
}

int main(int argc, char **argv) {
    MPI_Init(&argc, &argv);
    if (argc > 1) {
        /* A first, uncounted pair takes care of lazy binding and the tool's set-up. */
        bare_exchange();
        wrapped_exchange();
        rounds = atoi(argv[1]);
        counted(bare_exchange);
        counted(wrapped_exchange);
    } else {
        double clocks_ns = 0;
        compare("exchange", bare_exchange, wrapped_exchange, 3);
        compare("sendrecv", bare_sendrecv, wrapped_sendrecv, 1);
        compare("allreduce", bare_allreduce, wrapped_allreduce, 1);
        for (int batch = 0; batch < 150; batch++) keep_fastest(&clocks_ns, two_clocks, rounds);
        figure("clocks", clocks_ns);
    }
    return MPI_Finalize();
}
