/* Programs with a known best placement, balance or pattern. Usage: advice CASE [FILE] */
#include <rankscope.h>
#include <unistd.h>

#include "check.h"

enum { STEPS = 20, FACE = 1 << 16, SIDE = 4, PATCHES = SIDE * SIDE };
static char out[FACE], in[FACE];
static const char *file;

/* The ranks of a 4 x 4 grid with walls, row by row. */
static void stencil(const int *at) {
    CHECK(ranks == PATCHES);
    int own = 0;
    while (at[own] != rank) own++;
    int x = own % SIDE, y = own / SIDE;
    int peers[] = {x > 0 ? at[own - 1] : MPI_PROC_NULL, x < SIDE - 1 ? at[own + 1] : MPI_PROC_NULL,
                   y > 0 ? at[own - SIDE] : MPI_PROC_NULL, y < SIDE - 1 ? at[own + SIDE] : MPI_PROC_NULL};
    for (int step = 0; step < STEPS; step++) {
        for (int side = 0; side < 4; side++) {
            MPI_Sendrecv(out, FACE, MPI_CHAR, peers[side], 0, in, FACE, MPI_CHAR, peers[side ^ 1], 0, WORLD,
                         MPI_STATUS_IGNORE);
        }
        rankscope_step();
    }
}

static void scrambled(void) { stencil((const int[]){9, 2, 15, 4, 6, 12, 1, 11, 3, 8, 5, 14, 13, 7, 10, 0}); }

/* Each rank has a quarter of the squares, or what FILE says: an id and an owner to a line. */
static void patches(void) {
    int owners[PATCHES], count = 0, id, owner;
    for (id = 0; id < PATCHES; id++) owners[id] = id / 8 * 2 + id % SIDE / 2;
    FILE *moves = file ? fopen(file, "r") : NULL;
    while (moves && fscanf(moves, "%d %d", &id, &owner) == 2) owners[id] = owner;
    rankscope_patch own[PATCHES];
    for (id = 0; id < PATCHES; id++) {
        double x = id % SIDE, y = id / SIDE;
        if (owners[id] == rank) own[count++] = (rankscope_patch){id, 64, 0, 2, {x, y}, {x + 1, y + 1}};
    }
    rankscope_set_patches(own, count);
    for (int step = 0; step < 5; step++) {
        for (int at = 0; at < count; at++) {
            rankscope_patch_task_begin(own[at].id, "work");
            usleep(own[at].lower[0] < 2 && own[at].lower[1] < 2 ? 60000 : 10000);
            rankscope_task_end("work");
        }
        MPI_Barrier(WORLD);
        rankscope_step();
    }
}

static void exchange_halos(void) {
    for (int way = 1; way < ranks; way += ranks - 2) {
        MPI_Sendrecv(out, 512, MPI_CHAR, (rank + way) % ranks, 1, in, 512, MPI_CHAR, (rank + ranks - way) % ranks, 1,
                     WORLD, MPI_STATUS_IGNORE);
    }
}

static void spread_by_hand(void) {
    for (int peer = 1; peer < ranks && rank == 0; peer++) MPI_Send(out, 64, MPI_CHAR, peer, 2, WORLD);
    if (rank > 0) MPI_Recv(in, 64, MPI_CHAR, 0, 2, WORLD, MPI_STATUS_IGNORE);
}

static void collect_by_hand(void) {
    for (int peer = 0; peer < ranks - 1 && rank == ranks - 1; peer++) {
        MPI_Recv(in, 32, MPI_CHAR, peer, 3, WORLD, MPI_STATUS_IGNORE);
    }
    if (rank < ranks - 1) MPI_Send(out, 32, MPI_CHAR, ranks - 1, 3, WORLD);
}

static void transpose_by_hand(void) {
    for (int shift = 1; shift < ranks; shift++) {
        MPI_Request requests[2];
        MPI_Irecv(in, 16, MPI_CHAR, (rank + ranks - shift) % ranks, 4, WORLD, &requests[0]);
        MPI_Isend(out, 16, MPI_CHAR, (rank + shift) % ranks, 4, WORLD, &requests[1]);
        MPI_Waitall(2, requests, MPI_STATUSES_IGNORE);
    }
}

static void by_hand(void) {
    for (int step = 0; step < STEPS; step++) {
        usleep(2000);
        exchange_halos();
        spread_by_hand();
        collect_by_hand();
        transpose_by_hand();
        rankscope_step();
    }
}

/* The same with collectives, and with parameters that are sent one by one before the first step. */
static void with_collectives(void) {
    for (int parameter = 0; parameter < 12; parameter++) spread_by_hand();
    for (int step = 0; step < STEPS; step++) {
        usleep(20000);
        exchange_halos();
        MPI_Bcast(out, 64, MPI_CHAR, 0, WORLD);
        MPI_Gather(out, 32, MPI_CHAR, in, 32, MPI_CHAR, ranks - 1, WORLD);
        MPI_Alltoall(out, 16, MPI_CHAR, in, 16, MPI_CHAR, WORLD);
        rankscope_step();
    }
}

/* A worker asks for its next task with the result of its last. */
static void farm(void) {
    int tasks = 60, task = 1;
    for (int stopped = 0; rank == 0 && stopped < ranks - 1; stopped += tasks-- <= 0) {
        MPI_Status status;
        MPI_Recv(in, 256, MPI_CHAR, MPI_ANY_SOURCE, 5, WORLD, &status);
        MPI_Send(&tasks, 1, MPI_INT, status.MPI_SOURCE, 6, WORLD);
    }
    while (rank > 0 && task > 0) {
        usleep(5000);
        MPI_Send(out, 256, MPI_CHAR, 0, 5, WORLD);
        MPI_Recv(&task, 1, MPI_INT, 0, 6, WORLD, MPI_STATUS_IGNORE);
    }
}

int main(int argc, char **argv) {
    MPI_Init(&argc, &argv);
    find_place();
    file = argv[2];
    CHECK(CASE(scrambled) || CASE(patches) || CASE(by_hand) || CASE(with_collectives) || CASE(farm));
    return MPI_Finalize();
}
