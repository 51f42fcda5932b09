/* What the benchmarks share. Each prints its figures as lines of `figure NAME VALUE`. */
#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

#define WORLD MPI_COMM_WORLD
#define APART __attribute__((noinline, noclone))

/* GCC takes MPICH's MPI_STATUSES_IGNORE for an array that is too short. */
#pragma GCC diagnostic ignored "-Wstringop-overflow"

static inline double ns_by(clockid_t clock) {
    struct timespec now;
    clock_gettime(clock, &now);
    return now.tv_sec * 1e9 + now.tv_nsec;
}

/* Runs a batch, and keeps the least time that one of its `operations` has taken. */
static inline void keep_least(double *least_ns, void (*batch)(void), int operations) {
    double start = ns_by(CLOCK_MONOTONIC);
    batch();
    double ns = (ns_by(CLOCK_MONOTONIC) - start) / operations;
    if (*least_ns == 0 || ns < *least_ns) *least_ns = ns;
}

static inline void figure(const char *name, double value) {
    printf("figure %s %f\n", name, value);
}
