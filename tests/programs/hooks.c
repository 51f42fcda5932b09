/* The C hooks, used well and badly. The first argument names the case. */
#include "check.h"
#include <math.h>
#include <rankscope.h>

static void timed(const char *name) {
    rankscope_task_begin(name);
    rankscope_task_end(name);
}

/* As every_hook.f90 and every_hook.py do. */
static void every_hook(void) {
    rankscope_patch patch = {.id = rank, .cells = 10, .level = 1, .dimensions = 2, .lower = {rank, 0}, .upper = {rank + 1, 1}};
    rankscope_set_patches(&patch, 1);
    rankscope_metadata("case", "every hook");
    for (int step = 0; step < 4; step++) {
        rankscope_patch_task_begin(rank, "outer");
        timed("inner");
        rankscope_task_end("outer");
        rankscope_duration("kernel", 0.25);
        rankscope_patch_duration(rank, "kernel", 0.5);
        rankscope_metric("energy", step, "J");
        rankscope_patch_metric(rank, "density", 2.5, "kg/m³");
        MPI_Barrier(WORLD);
        if (step < 3) rankscope_step_at(100 + step, step / 2.0);
        else rankscope_step();
        if (step == 1) rankscope_snapshot("second");
    }
}

static void uneven_steps(void) {
    for (int step = 0; step < (int[]){10, 10, 7, 0}[rank]; step++) rankscope_step();
}

static void misplaced(void) {
    rankscope_init(WORLD);
    rankscope_step();
    rankscope_finalize();
    rankscope_finalize();
    rankscope_init(WORLD);
    rankscope_step();
}

static void crossed_tasks(void) {
    rankscope_task_begin("A");
    rankscope_task_begin("B");
    rankscope_task_end("A");
    timed("after");
}

static void null_names(void) {
    timed(NULL);
    rankscope_metric(NULL, 1, NULL);
    rankscope_metadata(NULL, NULL);
    rankscope_set_patches(NULL, 5);
}

static void huge_name(void) {
    timed(memset(calloc(1, 1 << 24), 'x', (1 << 24) - 1));
}

static void not_utf8(void) {
    timed("caf\xe9\n\x1b[2J");
}

static void nan_metric(void) {
    for (int at = 0; at < 3; at++) rankscope_metric("residual", (double[]){NAN, 2, INFINITY}[at], "");
}

static void deep_tasks(void) {
    for (int depth = 0; depth < 1000; depth++) rankscope_task_begin("r");
    for (int depth = 0; depth < 1000; depth++) rankscope_task_end("r");
    timed("after");
}

static void bad_patch(void) {
    rankscope_patch patches[] = {{.id = 1, .dimensions = 1, .upper = {1}}, {.id = 2, .dimensions = 1, .upper = {NAN}}};
    rankscope_set_patches(patches, 2);
}

static void names_in_any_order(void) {
    for (int at = 0; at < 3; at++) {
        int which = (at + rank) % 3;
        rankscope_duration((char *[]){"one", "two", "three"}[which], which + 1);
    }
    if (rank == 3) timed("only on 3");
}

static void endless_names(void) {
    for (int step = 0; step < 12000; step++) {
        char name[32];
        sprintf(name, "step %d", step);
        timed(name);
        rankscope_step();
    }
}

static void never_finalized(void) {
    rankscope_task_begin("left open");
    rankscope_step();
    exit(MPI_Finalize());
}

/* Ranks 2 and 3 record; 0 and 1 know nothing of it. */
static void odd_half(void) {
    char token = 0;
    if (rank >= 2) MPI_Sendrecv_replace(&token, 1, MPI_BYTE, 5 - rank, 0, 5 - rank, 0, WORLD, MPI_STATUS_IGNORE);
    rankscope_step();
}

int main(int argc, char **argv) {
    int misplaces = strcmp(argv[1], "misplaced") == 0;
    rankscope_set_option("output", "out");
    if (misplaces) {
        rankscope_step();
        timed("too early");
        rankscope_finalize();
    }
    MPI_Init(&argc, &argv);
    find_place();
    if (strcmp(argv[1], "odd_half") == 0) {
        MPI_Comm half;
        MPI_Comm_split(WORLD, rank / 2, rank, &half);
        if (rank >= 2) rankscope_init(half);
        MPI_Comm_free(&half);
    } else {
        rankscope_init(WORLD);
    }
    CHECK(CASE(every_hook) || CASE(uneven_steps) || CASE(misplaced) || CASE(crossed_tasks) || CASE(null_names) ||
          CASE(huge_name) || CASE(not_utf8) || CASE(nan_metric) || CASE(deep_tasks) || CASE(bad_patch) ||
          CASE(names_in_any_order) || CASE(endless_names) || CASE(never_finalized) || CASE(odd_half));
    rankscope_finalize();
    MPI_Finalize();
    if (misplaces) {
        rankscope_init(WORLD);
        rankscope_step();
        rankscope_finalize();
    }
    return 0;
}
