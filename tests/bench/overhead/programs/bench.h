/* Helpers for the benchmark programs. Each program prints its figures as lines of `figure NAME VALUE`. */
#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

#define WORLD MPI_COMM_WORLD
#define NOINLINE __attribute__((noinline, noclone))

/* GCC takes MPICH's MPI_STATUSES_IGNORE for an array that is too short. */
#pragma GCC diagnostic ignored "-Wstringop-overflow"

static inline double clock_ns(clockid_t clock) {
    struct timespec now;
    clock_gettime(clock, &now);
    return now.tv_sec * 1e9 + now.tv_nsec;
}

/* Times a batch of `operations`, and stores the time per operation in `*fastest_ns` if it is lower or the first.
 * The minimum is used because interruptions only ever add time. */
static inline void keep_fastest(double *fastest_ns, void (*batch)(void), int operations) {
    double start = clock_ns(CLOCK_MONOTONIC);
    batch();
    double ns = (clock_ns(CLOCK_MONOTONIC) - start) / operations;
    if (*fastest_ns == 0 || ns < *fastest_ns) *fastest_ns = ns;
}

static inline void figure(const char *name, double value) {
    printf("figure %s %f\n", name, value);
}

/* Returns the time of two calls of clock_gettime, which a tool that times anything with that function must make. */
static inline double two_clocks_ns(void) {
    enum { PAIRS = 1000 };
    double fastest_ns = 1e9;
    for (int batch = 0; batch < 150; batch++) {
        struct timespec now;
        double start = clock_ns(CLOCK_MONOTONIC);
        for (int reading = 0; reading < 2 * PAIRS; reading++) clock_gettime(CLOCK_MONOTONIC, &now);
        double ns = (clock_ns(CLOCK_MONOTONIC) - start) / PAIRS;
        if (ns < fastest_ns) fastest_ns = ns;
    }
    return fastest_ns;
}
