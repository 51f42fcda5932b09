/* Two threads whose work is sleep, so that the load on the machine hardly matters. */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <omp.h>
#include <rankscope.h>
#include <sched.h>
#include <unistd.h>

#include "check.h"

enum { STEPS = 4, UNIT_US = 40000 };

__attribute__((noinline)) static void uneven(void) {
    for (int step = 0; step < STEPS; step++) {
        rankscope_task_begin("solve");
#pragma omp parallel num_threads(2)
        usleep(omp_get_thread_num() == 1 && rank == ranks - 1 ? 4 * UNIT_US : UNIT_US);
        rankscope_task_end("solve");
        /* No thread waits at a barrier during this. */
        usleep(UNIT_US);
        rankscope_step();
    }
}

/* One thread makes the tasks, and both run them while they are at the barrier. */
static void tasks(void) {
#pragma omp parallel num_threads(2)
#pragma omp single
    for (int task = 0; task < 20; task++) {
#pragma omp task
        usleep(UNIT_US);
    }
}

static void tiny_regions(void) {
    int entered = 0;
    for (int region = 0; region < 3000; region++) {
#pragma omp parallel num_threads(2) reduction(+ : entered)
#pragma omp parallel num_threads(1) reduction(+ : entered)
        entered++;
    }
    CHECK(entered == 6000);
}

/* Each thread moves to a CPU, and says which. Thread 1 has the last, and most of the work. */
static void hooks(void) {
    cpu_set_t allowed;
    sched_getaffinity(0, sizeof allowed, &allowed);
    int cpus[2] = {-1, -1};
    for (int cpu = 0; cpu < CPU_SETSIZE; cpu++)
        if (CPU_ISSET(cpu, &allowed)) cpus[0] = cpus[0] < 0 ? cpu : cpus[0], cpus[1] = cpu;
    printf("[[%d], [%d]]\n", cpus[0], cpus[1]);
    for (int step = 0; step < STEPS; step++) {
#pragma omp parallel num_threads(2)
        {
            cpu_set_t own;
            CPU_ZERO(&own);
            CPU_SET(cpus[omp_get_thread_num()], &own);
            sched_setaffinity(0, sizeof own, &own);
            rankscope_task_begin("flux");
            usleep(omp_get_thread_num() == 1 ? 4 * UNIT_US : UNIT_US);
            rankscope_task_end("flux");
        }
        rankscope_step();
    }
}

/* Several leaders begin and end regions at once, and the runtime passes their teams round. */
__attribute__((noinline)) static void nested(void) {
    omp_set_max_active_levels(2);
#pragma omp parallel num_threads(1)
    usleep(1);
#pragma omp parallel num_threads(3)
    for (int region = 0; region < 100; region++) {
#pragma omp parallel num_threads(2)
        sched_yield();
    }
}

/* Rank 0's leader waits in MPI, and its worker for the leader. */
static void leader_in_mpi(void) {
    for (int step = 0; step < STEPS; step++) {
        if (rank == 1) usleep(3 * UNIT_US);
#pragma omp parallel num_threads(2)
#pragma omp master
        MPI_Barrier(WORLD);
        rankscope_step();
    }
}

static void plugin(void) { CHECK(dlopen("./plugin.so", RTLD_NOW)); }

static void outside_mpi(void) {
#pragma omp parallel num_threads(2)
    usleep(1);
}

int main(int argc, char **argv) {
    int provided;
    if (strcmp(argv[1], "plugin") != 0) outside_mpi();
    MPI_Init_thread(&argc, &argv, MPI_THREAD_FUNNELED, &provided);
    find_place();
    CHECK(CASE(uneven) || CASE(tasks) || CASE(tiny_regions) || CASE(hooks) || CASE(nested) ||
          CASE(leader_in_mpi) || CASE(plugin));
    MPI_Finalize();
    outside_mpi();
}
