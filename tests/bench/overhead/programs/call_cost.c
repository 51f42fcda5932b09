/* What a preloaded tool adds to an MPI call: batches through MPI_ and PMPI_ alternate on one rank.
 * With an argument, one pair of long batches runs for callgrind to count. */
#include "bench.h"

static int rounds = 1000;
static double in, out;

#define BATCHES(P, kind) \
    static APART void kind##_exchange(void) { \
        for (int round = 0; round < rounds; round++) { \
            MPI_Request requests[2]; \
            P##Irecv(&in, 1, MPI_DOUBLE, 0, 0, WORLD, &requests[0]); \
            P##Isend(&out, 1, MPI_DOUBLE, 0, 0, WORLD, &requests[1]); \
            P##Waitall(2, requests, MPI_STATUSES_IGNORE); \
        } \
    } \
    static APART void kind##_sendrecv(void) { \
        for (int round = 0; round < rounds; round++) \
            P##Sendrecv(&out, 1, MPI_DOUBLE, 0, 0, &in, 1, MPI_DOUBLE, 0, 0, WORLD, MPI_STATUS_IGNORE); \
    } \
    static APART void kind##_allreduce(void) { \
        for (int round = 0; round < rounds; round++) P##Allreduce(&out, &in, 1, MPI_DOUBLE, MPI_SUM, WORLD); \
    }
BATCHES(PMPI_, bare)
BATCHES(MPI_, wrapped)

static APART void two_clocks(void) {
    struct timespec now;
    for (int reading = 0; reading < 2 * rounds; reading++) clock_gettime(CLOCK_MONOTONIC, &now);
}

static APART void counted(void (*batch)(void)) {
    batch();
    __asm__ volatile("");
}

static void compare(const char *name, void (*bare)(void), void (*wrapped)(void), int calls) {
    double bare_ns = 0, wrapped_ns = 0;
    for (int batch = 0; batch < 150; batch++) {
        keep_least(&bare_ns, bare, calls * rounds);
        keep_least(&wrapped_ns, wrapped, calls * rounds);
    }
    figure(name, wrapped_ns - bare_ns);
}

int main(int argc, char **argv) {
    MPI_Init(&argc, &argv);
    if (argc > 1) {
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
        for (int batch = 0; batch < 150; batch++) keep_least(&clocks_ns, two_clocks, rounds);
        figure("clocks", clocks_ns);
    }
    return MPI_Finalize();
}
