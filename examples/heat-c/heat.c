/* Heat conduction in a square plate with one hot edge. This example shows rankscope's C hooks.
 *
 * Each rank owns a strip of rows, and declares it to rankscope as six patches: blocks of columns whose time and
 * metrics are recorded separately. A task is a named region of code, between a begin and an end hook.
 *
 *     mpicc heat.c -o heat $(pkg-config --cflags --libs rankscope)
 *     mpirun -n 4 ./heat [STEPS]
 */
#include <mpi.h>
#include <rankscope.h>
#include <stdio.h>
#include <stdlib.h>

enum { SIDE = 192, BLOCKS = 6, BLOCK = SIDE / BLOCKS };
/* One row of cells, with a boundary cell at each end. */
typedef double row[SIDE + 2];

/* Computes the next step of one block of columns from `old` into `new`, and returns the heat in it. */
static double conduct(row *old, row *new, int rows, int block) {
    double heat = 0;
    for (int y = 1; y <= rows; y++) {
        for (int x = block * BLOCK + 1; x <= (block + 1) * BLOCK; x++) {
            double around = old[y - 1][x] + old[y + 1][x] + old[y][x - 1] + old[y][x + 1];
            new[y][x] = old[y][x] + 0.2 * (around - 4 * old[y][x]);
            heat += new[y][x];
        }
    }
    return heat;
}

int main(int argc, char **argv) {
    MPI_Init(&argc, &argv);
    rankscope_init(MPI_COMM_WORLD);
    int steps = argc > 1 ? atoi(argv[1]) : 2000, rank, ranks;
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &ranks);
    int first = SIDE * rank / ranks, rows = SIDE * (rank + 1) / ranks - first;
    int below = rank > 0 ? rank - 1 : MPI_PROC_NULL, above = rank < ranks - 1 ? rank + 1 : MPI_PROC_NULL;

    /* Rows 0 and rows + 1 are ghost rows, which hold copies of the neighbours' edges. Column 0 is the hot edge. */
    row *old = calloc(rows + 2, sizeof(row)), *new = calloc(rows + 2, sizeof(row));
    for (int y = 0; y < rows + 2; y++) old[y][0] = new[y][0] = 100;

    rankscope_patch patches[BLOCKS];
    for (int block = 0; block < BLOCKS; block++) {
        patches[block] = (rankscope_patch){
            .id = rank * BLOCKS + block,
            .cells = rows * BLOCK,
            .dimensions = 2,
            .lower = {(double)block / BLOCKS, (double)first / SIDE},
            .upper = {(double)(block + 1) / BLOCKS, (double)(first + rows) / SIDE},
        };
    }
    rankscope_set_patches(patches, BLOCKS);
    rankscope_metadata("equation", "heat");

    double heat = 0;
    for (int step = 1; step <= steps; step++) {
        rankscope_task_begin("halo");
        MPI_Sendrecv(old[rows], SIDE + 2, MPI_DOUBLE, above, 0, old[0], SIDE + 2, MPI_DOUBLE, below, 0,
                     MPI_COMM_WORLD, MPI_STATUS_IGNORE);
        MPI_Sendrecv(old[1], SIDE + 2, MPI_DOUBLE, below, 0, old[rows + 1], SIDE + 2, MPI_DOUBLE, above, 0,
                     MPI_COMM_WORLD, MPI_STATUS_IGNORE);
        rankscope_task_end("halo");

        heat = 0;
        for (int block = 0; block < BLOCKS; block++) {
            rankscope_patch_task_begin(patches[block].id, "conduct");
            double own = conduct(old, new, rows, block);
            rankscope_task_end("conduct");
            rankscope_patch_metric(patches[block].id, "temperature", own / (rows * BLOCK), "°C");
            heat += own;
        }
        row *swap = old;
        old = new;
        new = swap;
        rankscope_step_at(step, step * 0.01);
    }

    MPI_Allreduce(MPI_IN_PLACE, &heat, 1, MPI_DOUBLE, MPI_SUM, MPI_COMM_WORLD);
    if (rank == 0) printf("mean temperature %.6f\n", heat / (SIDE * SIDE));
    free(old);
    free(new);
    rankscope_finalize();
    MPI_Finalize();
    return 0;
}
