/* Jobs that end badly, or that things happen to. The first argument names the case. */
#include "check.h"
#include <rankscope.h>
#include <signal.h>
#include <unistd.h>

static int steps;

/* Steps of 5 ms or more, until a file of this name appears. Rank 0 prints the number and time of each. */
static void step_until(const char *file) {
    for (int found = 0; !found;) {
        usleep(5000);
        rankscope_duration("kernel", 0.001);
        found = rank == 0 && access(file, F_OK) == 0;
        MPI_Allreduce(MPI_IN_PLACE, &found, 1, MPI_INT, MPI_MAX, WORLD);
        rankscope_step();
        if (rank == 0) printf("step %d %.3f\n", ++steps, MPI_Wtime()), fflush(stdout);
    }
}

static void goes_on(void) {
    step_until("end");
}

static void aborts(void) {
    step_until("end");
    if (rank == 2) MPI_Abort(WORLD, 7);
    MPI_Barrier(WORLD);
}

static void is_killed(void) {
    step_until("end");
    if (rank == 0) raise(SIGKILL);
    MPI_Barrier(WORLD);
}

/* Each step brings a thousand records, until `end`. */
static void floods(void) {
    for (int found = 0; !found;) {
        char key[16], value[16];
        sprintf(value, "%d", ++steps);
        for (int at = 0; at < 1000; at++) sprintf(key, "%d", at), rankscope_metadata(key, value);
        found = rank == 0 && access("end", F_OK) == 0;
        MPI_Allreduce(MPI_IN_PLACE, &found, 1, MPI_INT, MPI_MAX, WORLD);
        rankscope_step();
        usleep(5000);
    }
    if (rank == 0) printf("%d\n", steps);
}

static void finalize_and_leave(int number) {
    (void)number;
    _exit(MPI_Finalize());
}

static volatile sig_atomic_t is_armed;

/* The step hook asks this while it holds its lock, so a signal can be made to come just then. */
int PMPI_Is_thread_main(int *is_main) {
    if (is_armed) is_armed = 0, raise(SIGUSR1);
    *is_main = 1;
    return MPI_SUCCESS;
}

/* The signal comes inside a hook on the ranks whose digits are in INTERRUPTED, and between hooks on others. */
static void finalizes_in_a_handler(void) {
    signal(SIGUSR1, finalize_and_leave);
    for (int step = 0; step < 3; step++) rankscope_step(), rankscope_steer();
    is_armed = strchr(getenv("INTERRUPTED"), '0' + rank) != NULL;
    while (is_armed) usleep(50000), rankscope_step();
    raise(SIGUSR1);
}

/* For memcheck to find. */
static void passes_freed_patches(void) {
    rankscope_patch *patch = calloc(1, sizeof *patch);
    void (*volatile release)(void *) = free;
    release(patch);
    rankscope_set_patches(patch, 1);
}

int main(int argc, char **argv) {
    MPI_Init(&argc, &argv);
    find_place();
    rankscope_init(WORLD);
    CHECK(CASE(goes_on) || CASE(aborts) || CASE(is_killed) || CASE(floods) || CASE(finalizes_in_a_handler) ||
          CASE(passes_freed_patches));
    return MPI_Finalize();
}
