/* A ring whose tasks sleep. The last ends at a set moment, so it makes up for delays on a busy machine.
 * Arguments: steps, the milliseconds of flux on rank 0, those on the other ranks, and the bytes of a halo. */
#include <rankscope.h>
#include <time.h>

#include "check.h"

#define LIMIT_MS 20

static double now_ms(void) {
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return now.tv_sec * 1e3 + now.tv_nsec / 1e6;
}

static void work(const char *task, double until_ms) {
    long long ns = (long long)(until_ms * 1e6);
    struct timespec until = {ns / 1000000000, ns % 1000000000};
    rankscope_patch_task_begin(rank, task);
    while (now_ms() < until_ms - 0.001) clock_nanosleep(CLOCK_MONOTONIC, TIMER_ABSTIME, &until, NULL);
    rankscope_task_end(task);
}

int main(int argc, char **argv) {
    static char sent[1 << 16], received[1 << 16];
    MPI_Init(&argc, &argv);
    find_place();
    CHECK(argc == 5);
    int steps = atoi(argv[1]), bytes = atoi(argv[4]);
    rankscope_metadata("halo", argv[4]);
    rankscope_patch slab = {rank, 100, 0, 3, {rank, 0, -1}, {rank + 1, 2, 0.5}};
    rankscope_set_patches(&slab, 1);
    double flux_ms = atof(argv[rank == 0 ? 2 : 3]), longest_ms, begun_ms;
    MPI_Allreduce(&flux_ms, &longest_ms, 1, MPI_DOUBLE, MPI_MAX, WORLD);
    begun_ms = now_ms();
    for (int step = 1; step <= steps; step++, begun_ms += longest_ms + LIMIT_MS) {
        rankscope_task_begin("solve");
        work("flux", now_ms() + flux_ms);
        rankscope_task_end("solve");
        rankscope_task_begin("halo");
        MPI_Sendrecv(sent, bytes, MPI_CHAR, (rank + 1) % ranks, 0, received, bytes, MPI_CHAR,
                     (rank + ranks - 1) % ranks, 0, WORLD, MPI_STATUS_IGNORE);
        MPI_Barrier(WORLD);
        rankscope_task_end("halo");
        work("limit", begun_ms + longest_ms + LIMIT_MS);
        rankscope_metric("=residual, \"<L2>\"", 1.0 / step, "");
        rankscope_patch_metric(rank, "heat", 300 + rank, "K");
        rankscope_step_at(step, step * 0.25);
    }
    MPI_Finalize();
    return 0;
}
