/* loops DISTRIBUTION SPACE ROWS: a loop over rows whose imbalance follows from arithmetic.
 *
 * DISTRIBUTION: block, cyclic or block-cyclic (blocks of ROWS / 8).
 * SPACE: full (each row costs ROWS), triangular (row i costs i + 1), or indirect (row i costs as many as an
 * index array lists for it: 9 in each fourth row, else 1). */
#include "planted.h"

enum { STEPS = 8 };
static const double MEAN_SECONDS = 0.015;

static int owner(const char *distribution, int row, int rows) {
    if (!strcmp(distribution, "block")) return row / (rows / size);
    return (!strcmp(distribution, "cyclic") ? row : row / (rows / 8)) % size;
}

static int cost(const char *space, int row, int rows) {
    if (!strcmp(space, "full")) return rows;
    return !strcmp(space, "triangular") ? row + 1 : row % 4 == 2 ? 9 : 1;
}

int main(int argc, char **argv) {
    start(&argc, &argv);
    int rows = atoi(argv[3]);
    double own = 0, all = 0;
    for (int row = 0; row < rows; row++) {
        all += cost(argv[2], row, rows);
        if (owner(argv[1], row, rows) == rank) own += cost(argv[2], row, rows);
    }
    for (int step = 0; step < STEPS; step++) {
        work("rows", MEAN_SECONDS * size * own / all);
        agree();
        rankscope_step();
    }
    MPI_Finalize();
}
