/* A job that is killed. All ranks step every 10 ms, except rank 0 if the first argument is `idle`. The second argument
 * is the number of patches on each rank, and the third is the time at which all ranks get SIGKILL at once. */
#include "bench.h"
#include <rankscope.h>
#include <signal.h>
#include <string.h>
#include <unistd.h>

int main(int argc, char **argv) {
    int rank, ranks, count = atoi(argv[2]), is_idle;
    MPI_Comm workers;
    MPI_Init(&argc, &argv);
    rankscope_init(WORLD);
    MPI_Barrier(WORLD);
    double start = MPI_Wtime(), seconds = atof(argv[3]);
    struct itimerspec delay = {.it_value = {(time_t)seconds, (seconds - (time_t)seconds) * 1e9}};
    timer_t timer;
    timer_create(CLOCK_MONOTONIC, &(struct sigevent){.sigev_notify = SIGEV_SIGNAL, .sigev_signo = SIGKILL}, &timer);
    timer_settime(timer, 0, &delay, NULL);
    MPI_Comm_rank(WORLD, &rank);
    MPI_Comm_size(WORLD, &ranks);
    MPI_Comm_split(WORLD, is_idle = rank == 0 && strcmp(argv[1], "idle") == 0, rank, &workers);
    if (is_idle) pause();
    rankscope_patch *patches = calloc(count + 1, sizeof *patches);
    for (int at = 0; at < count; at++)
        patches[at] = (rankscope_patch){(uint64_t)rank * count + at, 64, 0, 2, {rank, at}, {rank + 1, at + 1}};
    rankscope_set_patches(patches, count);
    for (int step = 1; ; step++) {
        usleep(10000);
        MPI_Barrier(workers);
        rankscope_step();
        if (rank == ranks - 1) printf("step %d at %f\n", step, MPI_Wtime() - start), fflush(stdout);
    }
}
