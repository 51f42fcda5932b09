/* Measures rankscope's step hook on 27 ranks. Each step has 10 tasks, which are regions timed by hooks, and traffic
 * with 26 neighbours. The hook is timed by the CPU time of its thread, because ranks may share cores.
 *
 * The arguments are one of these cases, and the number of steps:
 *
 * cube:  every rank sends and receives a halo, on a periodic cube.
 * alone: rank 0 puts to and gets from all the others, which sleep, so that it has a core and its caches to itself.
 *        Each step takes 100 µs. */
#include "bench.h"
#include <rankscope.h>
#include <string.h>
#include <unistd.h>

enum { SIDE = 3, NEIGHBOURS = 26, TASKS = 10, EDGE = 4 };

static int rank;
static MPI_Win window;

/* Exchanges a face, an edge or a corner of a small cube of cells with each neighbour on the periodic grid of ranks. */
static void exchange(void) {
    static double out[EDGE * EDGE], in[NEIGHBOURS][EDGE * EDGE];
    MPI_Request requests[2 * NEIGHBOURS];
    for (int at = 0; at < NEIGHBOURS; at++) {
        int neighbour = 0, cells = 1;
        for (int stride = 1; stride < SIDE * SIDE * SIDE; stride *= SIDE) {
            int shift = (at + 1) / stride % SIDE;
            neighbour += (rank / stride + shift) % SIDE * stride;
            if (shift == 0) cells *= EDGE;
        }
        MPI_Irecv(in[at], cells, MPI_DOUBLE, neighbour, 0, WORLD, &requests[2 * at]);
        MPI_Isend(out, cells, MPI_DOUBLE, neighbour, 0, WORLD, &requests[2 * at + 1]);
    }
    MPI_Waitall(2 * NEIGHBOURS, requests, MPI_STATUSES_IGNORE);
}

static void put_and_get(void) {
    static double out, in[NEIGHBOURS];
    double start = clock_ns(CLOCK_MONOTONIC);
    for (int at = 0; at < NEIGHBOURS; at++) {
        MPI_Put(&out, 1, MPI_DOUBLE, at + 1, 0, 1, MPI_DOUBLE, window);
        MPI_Get(&in[at], 1, MPI_DOUBLE, at + 1, 1, 1, MPI_DOUBLE, window);
    }
    MPI_Win_flush_all(window);
    while (clock_ns(CLOCK_MONOTONIC) < start + 1e5) continue;
}

/* Runs the steps, and returns the mean CPU time of the step hook. */
static double mean_step_ns(void (*communicate)(void), int steps) {
    double hook_ns = 0;
    for (int step = 0; step < steps; step++) {
        for (int task = 0; task < TASKS; task++) {
            char name[] = {'t', (char)('0' + task), 0};
            rankscope_task_begin(name);
            if (task == 0) communicate();
            rankscope_task_end(name);
        }
        /* The first reading of the clock warms the caches. The next two give the cost of a reading, to subtract. */
        clock_ns(CLOCK_THREAD_CPUTIME_ID);
        double first = clock_ns(CLOCK_THREAD_CPUTIME_ID), before = clock_ns(CLOCK_THREAD_CPUTIME_ID);
        rankscope_step();
        hook_ns += clock_ns(CLOCK_THREAD_CPUTIME_ID) - before - (before - first);
    }
    return hook_ns / steps;
}

static double alone(int steps) {
    double *memory, hook_ns = 0;
    MPI_Request request;
    MPI_Win_allocate_shared(2 * sizeof(double), sizeof(double), MPI_INFO_NULL, WORLD, &memory, &window);
    if (rank == 0) {
        MPI_Win_lock_all(0, window);
        hook_ns = mean_step_ns(put_and_get, steps);
        MPI_Win_unlock_all(window);
    }
    /* The other ranks sleep between tests, because a blocking barrier would spin. */
    PMPI_Ibarrier(WORLD, &request);
    for (int done = 0; !done; usleep(50000)) PMPI_Test(&request, &done, MPI_STATUS_IGNORE);
    MPI_Win_free(&window);
    return hook_ns;
}

static double cube(int steps) {
    double own_ns = mean_step_ns(exchange, steps), all_ns = 0;
    PMPI_Reduce(&own_ns, &all_ns, 1, MPI_DOUBLE, MPI_SUM, 0, WORLD);
    return all_ns / (NEIGHBOURS + 1);
}

int main(int argc, char **argv) {
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(WORLD, &rank);
    double hook_ns = (strcmp(argv[1], "cube") == 0 ? cube : alone)(atoi(argv[2]));
    if (rank == 0) figure("step", hook_ns);
    return MPI_Finalize();
}
