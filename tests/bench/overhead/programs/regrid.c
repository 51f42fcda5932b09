/* Gives each rank new patches in every step of 20 ms. The arguments are the numbers of patches and of steps. */
#include "bench.h"
#include <rankscope.h>
#include <unistd.h>

int main(int argc, char **argv) {
    int rank, ranks, count = atoi(argv[1]), steps = atoi(argv[2]);
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(WORLD, &rank);
    MPI_Comm_size(WORLD, &ranks);
    rankscope_patch *patches = calloc(count, sizeof *patches);
    for (uint64_t step = 0; step < (uint64_t)steps; step++) {
        for (int at = 0; at < count; at++) {
            double left = rank + step % 10 * 0.01;
            patches[at] = (rankscope_patch){(step * ranks + rank) * count + at, 64, 0, 2, {left, at}, {left + 1, at + 1}};
        }
        rankscope_set_patches(patches, count);
        usleep(20000);
        MPI_Barrier(WORLD);
        rankscope_step();
    }
    return MPI_Finalize();
}
