/* Ten steps, in each of which every rank sends the next one a byte more than its own number. */
#include <rankscope.h>

#include "check.h"

int main(int argc, char **argv) {
    static char out[4096], in[4096];
    MPI_Init(&argc, &argv);
    find_place();
    CHECK(ranks <= (int)sizeof out);
    for (int step = 0; step < 10; step++) {
        MPI_Sendrecv(out, rank + 1, MPI_CHAR, (rank + 1) % ranks, 0, in, sizeof in, MPI_CHAR,
                     (rank + ranks - 1) % ranks, 0, WORLD, MPI_STATUS_IGNORE);
        rankscope_step();
    }
    return MPI_Finalize();
}
