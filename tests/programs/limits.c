/* Goes up to a stated limit, which the first argument names, and past it by the second. */
#include "check.h"
#include <rankscope.h>

static int past;

/* A text of this many bytes that ends with a number. It lasts until the next call. */
static const char *text(int bytes, int number) {
    static char buffer[20000];
    sprintf(buffer, "%0*d", bytes, number);
    return buffer;
}

static void names(void) {
    rankscope_duration(text(1024 + past, 0), 1);
    rankscope_metric(text(1024, 0), 1, text(1024, 0));
    rankscope_snapshot(text(1024, 0));
}

/* With the longest names, too. */
static void nesting(void) {
    for (int depth = 0; depth < 128 + past; depth++) rankscope_task_begin(text(1024, depth));
    MPI_Barrier(WORLD);
    for (int depth = 128 + past; depth-- > 0;) rankscope_task_end(text(1024, depth));
}

static void tasks(void) {
    for (int at = 0; at < 10000 + past; at++) rankscope_task_begin(text(8, at)), rankscope_task_end(text(8, at));
}

static void metrics(void) {
    for (int at = 0; at < 10000 + past; at++) rankscope_metric(text(8, at), at, "");
}

static void patches(void) {
    static rankscope_patch all[100001];
    for (int at = 0; at < 100000 + past; at++) {
        double x = at % 400, y = at / 400 + 251 * rank;
        all[at] = (rankscope_patch){at + 200000 * rank, 64, 0, 2, {x, y}, {x + 1, y + 1}};
    }
    rankscope_set_patches(all, 100000 + past);
}

static void metadata_keys(void) {
    for (int at = 0; at < 1024 + past; at++) rankscope_metadata(text(8, at), "value");
}

static void metadata_values(void) {
    rankscope_metadata("key", text(16384 + past, 0));
}

/* Eight ranks, each time in another order. Rank 0 of the world broadcasts once on each. */
static void communicators(void) {
    static int at;
    MPI_Group world;
    MPI_Comm_group(WORLD, &world);
    for (; at < 10000 + past; at++) {
        int order[8] = {0}, root = 0;
        for (int next = 1, digits = at; next < 8; digits /= ++next) {
            int place = digits % (next + 1);
            order[next] = order[place], order[place] = next;
        }
        while (order[root] != 0) root++;
        MPI_Group group;
        MPI_Comm comm;
        MPI_Group_incl(world, 8, order, &group);
        MPI_Comm_create(WORLD, group, &comm);
        MPI_Bcast(&at, 1, MPI_INT, root, comm);
        MPI_Comm_free(&comm);
        MPI_Group_free(&group);
    }
    MPI_Group_free(&world);
}

/* Characters that a terminal, a shell, a file system or a spreadsheet would obey, wherever a name can go. */
static void odd_names(void) {
    const char *odd = "=1+1,\"../../$(x)\x1b[2J\r\n\x7f\xc2\x9b\xe2\x80\xae\xe2\x81\xa6\xe2\x80\xa8.";
    rankscope_task_begin(odd);
    MPI_Barrier(WORLD);
    rankscope_task_end(odd);
    rankscope_metric(odd, 1, odd);
    rankscope_metadata(odd, odd);
    rankscope_snapshot(odd);
    rankscope_duration(odd, -1);
}

int main(int argc, char **argv) {
    MPI_Init(&argc, &argv);
    find_place();
    past = atoi(argv[2]);
    char *which = argv[1];
    for (int step = 0; step < 3; step++, argv[1] = which) {
        rankscope_step();
        CHECK(CASE(names) || CASE(nesting) || CASE(tasks) || CASE(metrics) || CASE(patches) ||
              CASE(metadata_keys) || CASE(metadata_values) || CASE(communicators) || CASE(odd_names));
    }
    return MPI_Finalize();
}
