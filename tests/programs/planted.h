/* What the programs with planted faults share. */
#include <mpi.h>
#include <rankscope.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

static int rank, size;

static inline double clock_s(clockid_t clock) {
    struct timespec now;
    clock_gettime(clock, &now);
    return now.tv_sec + now.tv_nsec * 1e-9;
}

/* Work that needs no core, so that it takes as long however many ranks share the machine. What one sleep
 * overshoots is taken off the next. */
static inline void work(const char *task, double seconds) {
    static double owed;
    rankscope_task_begin(task);
    double start = clock_s(CLOCK_MONOTONIC);
    owed += seconds;
    if (owed > 0) nanosleep(&(struct timespec){(time_t)owed, (long)((owed - (time_t)owed) * 1e9)}, NULL);
    owed -= clock_s(CLOCK_MONOTONIC) - start;
    rankscope_task_end(task);
}

static inline void start(int *argc, char ***argv) {
    MPI_Init(argc, argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &size);
    rankscope_init(MPI_COMM_WORLD);
}

static inline void agree(void) {
    double own = 1, sum;
    MPI_Allreduce(&own, &sum, 1, MPI_DOUBLE, MPI_SUM, MPI_COMM_WORLD);
}
