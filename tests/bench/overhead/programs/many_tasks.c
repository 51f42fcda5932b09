// A job with large frames: each step times 1,000 tasks, sleeps for 2 ms and passes a message round a ring.
// The argument is the length of the run in seconds. Rank 0 prints what recording has cost its process.
#include <mpi.h>
#include <rankscope.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/resource.h>
#include <time.h>
#include <unistd.h>

enum { TASKS = 1000 };

static double cpu_seconds(clockid_t clock) {
    struct timespec time;
    clock_gettime(clock, &time);
    return time.tv_sec + 1e-9 * time.tv_nsec;
}

// Returns the bytes that this process has passed to write() and its relatives.
static double written_bytes(void) {
    double bytes = 0;
    FILE *io = fopen("/proc/self/io", "r");
    if (!io || fscanf(io, "rchar: %*f wchar: %lf", &bytes) != 1) exit(1);
    fclose(io);
    return bytes;
}

int main(int argc, char **argv) {
    static char names[TASKS][16];
    int rank, ranks, goes_on = 1;
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &ranks);
    rankscope_init(MPI_COMM_WORLD);
    for (int task = 0; task < TASKS; task++) snprintf(names[task], sizeof names[task], "task %d", task);

    double seconds = atof(argv[1]), start = MPI_Wtime(), written_before = written_bytes();
    while (goes_on) {
        for (int task = 0; task < TASKS; task++) {
            rankscope_task_begin(names[task]);
            rankscope_task_end(names[task]);
        }
        usleep(2000);
        MPI_Sendrecv_replace(&goes_on, 1, MPI_INT, (rank + 1) % ranks, 0, (rank + ranks - 1) % ranks, 0,
                             MPI_COMM_WORLD, MPI_STATUS_IGNORE);
        goes_on = MPI_Wtime() - start < seconds;
        MPI_Bcast(&goes_on, 1, MPI_INT, 0, MPI_COMM_WORLD);
        rankscope_step();
    }
    MPI_Finalize();

    if (rank == 0) {
        struct rusage usage;
        getrusage(RUSAGE_SELF, &usage);
        double others = cpu_seconds(CLOCK_PROCESS_CPUTIME_ID) - cpu_seconds(CLOCK_THREAD_CPUTIME_ID);
        printf("figure written %f\n", (written_bytes() - written_before) / 1e6 / seconds);
        printf("figure threads %f\n", 100 * others / seconds);
        printf("figure resident %f\n", usage.ru_maxrss * 1024 / 1e6);
    }
    return 0;
}
