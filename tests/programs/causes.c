/* causes NAME planted|clean: one cause of lost time, or its twin without it. */
#include "planted.h"

enum { STEPS = 24 };
static const double UNIT = 0.012;
static int planted;

static void exchange(void) {
    double out = 0, in[2];
    int sides[2] = {rank > 0 ? rank - 1 : MPI_PROC_NULL, rank + 1 < size ? rank + 1 : MPI_PROC_NULL};
    MPI_Request requests[4];
    MPI_Status statuses[4];
    for (int side = 0; side < 2; side++) {
        MPI_Irecv(&in[side], 1, MPI_DOUBLE, sides[side], 0, MPI_COMM_WORLD, &requests[side]);
        MPI_Isend(&out, 1, MPI_DOUBLE, sides[side], 0, MPI_COMM_WORLD, &requests[2 + side]);
    }
    MPI_Waitall(4, requests, statuses);
}

/* The last rank of a line is slow, and the others hear of it only through their neighbours. */
static void chain(int step) {
    (void)step;
    work("flux", UNIT / 2);
    work("chemistry", UNIT * (planted && rank == size - 1 ? 2 : 0.5));
    exchange();
}

static void moving(int step) {
    work("smooth", UNIT / 2);
    work("front", planted && step % size == rank ? 2 * UNIT : UNIT / 4);
    agree();
}

/* The same uneven steps, but no rank waits for another until the end. */
static void apart(int step) {
    work("front", step % size == rank ? 2 * UNIT : UNIT / 4);
    if (step == STEPS - 1) agree();
}

/* The late rank changes several times within each step. */
static void jitter(int step) {
    for (int turn = step; turn < step + size; turn++) {
        work("iterate", planted ? (turn % size == rank ? UNIT : 0) : UNIT / 2);
        agree();
    }
}

/* Each rank needs its predecessor's result before it can start. */
static void pipeline(int step) {
    int before = rank > 0 ? rank - 1 : MPI_PROC_NULL, after = rank + 1 < size ? rank + 1 : MPI_PROC_NULL;
    if (planted) MPI_Recv(&step, 1, MPI_INT, before, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    work("sweep", UNIT / (planted ? 2 : 1));
    MPI_Send(&step, 1, MPI_INT, after, 0, MPI_COMM_WORLD);
    if (!planted) MPI_Recv(&step, 1, MPI_INT, before, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    agree();
}

static void spikes(int step) {
    work("solve", UNIT);
    work("checkpoint", planted && rank == 1 && step % 8 == 5 ? 10 * UNIT : 0);
    agree();
}

static void leak(int step) {
    static char *volatile kept;
    enum { BYTES = 4 << 20 };
    if (!planted || rank != 1) free(kept);
    kept = memset(malloc(BYTES), step + 1, BYTES);
    work("solve", 3 * UNIT);
    agree();
}

static void send_values(int step) {
    enum { VALUES = 8000 };
    static double out[VALUES], in[VALUES];
    int each = planted ? 1 : VALUES;
    work("solve", planted ? UNIT / 4 : UNIT);
    for (int at = 0; at < VALUES; at += each)
        MPI_Sendrecv(out + at, each, MPI_DOUBLE, (rank + 1) % size, step, in + at, each, MPI_DOUBLE,
                     (rank + size - 1) % size, step, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
}

/* Rank 1 takes twice as long: on as many cells as the others, or on twice as many. */
static void on_cells(double cells) {
    rankscope_patch patch = {.id = rank, .cells = 1000 * (rank == 1 ? cells : 1), .dimensions = 1, .lower = {rank}, .upper = {rank + 1}};
    rankscope_set_patches(&patch, 1);
    double slowdown = planted && rank == 1 ? 2 : 1;
    work("flux", 0.6 * UNIT * slowdown);
    work("update", 0.4 * UNIT * slowdown);
    agree();
}

static void slow(int step) { (void)step, on_cells(1); }

static void larger(int step) { (void)step, on_cells(planted ? 2 : 1); }

/* The same real work on every rank. The fault is in where they run. */
static void spin(int step) {
    (void)step;
    rankscope_task_begin("solve");
    for (double end = clock_s(CLOCK_THREAD_CPUTIME_ID) + UNIT; clock_s(CLOCK_THREAD_CPUTIME_ID) < end;) {}
    rankscope_task_end("solve");
    agree();
}

int main(int argc, char **argv) {
    static const struct {
        const char *name;
        void (*step)(int);
    } causes[] = {{"chain", chain}, {"moving", moving},    {"pipeline", pipeline}, {"spikes", spikes}, {"leak", leak},
                  {"tiny", send_values}, {"slow", slow}, {"larger", larger},     {"spin", spin},
                  {"apart", apart}, {"jitter", jitter}};
    start(&argc, &argv);
    planted = !strcmp(argv[2], "planted");
    size_t at = 0;
    while (strcmp(causes[at].name, argv[1]))
        if (++at == sizeof causes / sizeof *causes) return 2;
    for (int step = 0; step < STEPS; step++) {
        causes[at].step(step);
        rankscope_step();
    }
    MPI_Finalize();
}
