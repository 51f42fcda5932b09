/* Prints the resident memory after 200,000 steps and after 2,000,000, to show whether a tool's memory levels off.
 * Each step has 10 tasks, which are regions timed by rankscope's hooks, and one message. */
#include "bench.h"
#include <rankscope.h>
#include <unistd.h>

/* Prints the largest resident memory of any rank, in MB. */
static void report(const char *name, int rank) {
    long pages = 0, most;
    FILE *statm = fopen("/proc/self/statm", "r");
    if (!statm || fscanf(statm, "%*d %ld", &pages) != 1) exit(3);
    fclose(statm);
    PMPI_Reduce(&pages, &most, 1, MPI_LONG, MPI_MAX, 0, WORLD);
    if (rank == 0) figure(name, most * sysconf(_SC_PAGESIZE) / 1e6);
}

int main(int argc, char **argv) {
    int rank;
    double in, out = 0;
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(WORLD, &rank);
    for (int step = 1; step <= 2000000; step++) {
        for (int task = 0; task < 10; task++) {
            char name[] = {'t', (char)('0' + task), 0};
            rankscope_task_begin(name);
            rankscope_task_end(name);
        }
        MPI_Sendrecv(&out, 1, MPI_DOUBLE, rank, 0, &in, 1, MPI_DOUBLE, rank, 0, WORLD, MPI_STATUS_IGNORE);
        rankscope_step();
        if (step == 200000) report("early", rank);
    }
    report("late", rank);
    return MPI_Finalize();
}
