/* A tiled Cholesky factorisation with OpenMP tasks, whose graph rankscope can rebuild from a trace.
 *
 * A matrix of T by T tiles has T(T + 1)(T + 2)/6 tasks. Their longest chain has 3T - 2: for each column of tiles a
 * factorisation, a solve and an update, and for the last only the factorisation. Few tiles therefore leave threads idle.
 * Each rank factorises a matrix of its own.
 *
 *     mpicc -O2 -g -fopenmp cholesky.c -o cholesky -lm
 *     LD_PRELOAD=libomp.so.5 mpirun -n 1 --bind-to none rankscope run --trace-time 0.. -- ./cholesky [TILES [ROWS]]
 *
 * GCC's OpenMP runtime has no tool interface, so LLVM's is preloaded.
 */
#include <math.h>
#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>

/* The rows of a tile. Each tile is stored by rows. */
static int side;

/* Returns the dot product of the first `count` entries of row `i` of tile `a`, and of row `j` of tile `b`. */
static double dot(const double *a, int i, const double *b, int j, int count) {
    double sum = 0;
    for (int k = 0; k < count; k++) sum += a[i * side + k] * b[j * side + k];
    return sum;
}

/* Replaces the lower triangle of `a` with its Cholesky factor, as LAPACK's potrf does. */
static void factorise(double *a) {
    for (int i = 0; i < side; i++) {
        for (int j = 0; j <= i; j++) {
            double rest = a[i * side + j] - dot(a, i, a, j, j);
            a[i * side + j] = i == j ? sqrt(rest) : rest / a[j * side + j];
        }
    }
}

/* Multiplies `a` by the inverse of the transpose of `factor`, as trsm does. */
static void solve(const double *factor, double *a) {
    for (int i = 0; i < side; i++)
        for (int j = 0; j < side; j++) a[i * side + j] = (a[i * side + j] - dot(a, i, factor, j, j)) / factor[j * side + j];
}

/* Subtracts the product of `a` and the transpose of `b` from `c`, as syrk and gemm do. */
static void update(const double *a, const double *b, double *c) {
    for (int i = 0; i < side; i++)
        for (int j = 0; j < side; j++) c[i * side + j] -= dot(a, i, b, j, side);
}

static void cholesky(int tiles, double *tile[tiles][tiles]) {
#pragma omp parallel
#pragma omp single
    for (int k = 0; k < tiles; k++) {
#pragma omp task depend(inout : tile[k][k])
        factorise(tile[k][k]);
        for (int i = k + 1; i < tiles; i++) {
#pragma omp task depend(in : tile[k][k]) depend(inout : tile[i][k])
            solve(tile[k][k], tile[i][k]);
        }
        for (int i = k + 1; i < tiles; i++) {
            for (int j = k + 1; j <= i; j++) {
#pragma omp task depend(in : tile[i][k], tile[j][k]) depend(inout : tile[i][j])
                update(tile[i][k], tile[j][k], tile[i][j]);
            }
        }
    }
}

int main(int argc, char **argv) {
    int provided, tiles = argc > 1 ? atoi(argv[1]) : 8, rows = argc > 2 ? atoi(argv[2]) : 1536;
    MPI_Init_thread(&argc, &argv, MPI_THREAD_FUNNELED, &provided);
    if (tiles < 1 || tiles > 256 || rows < tiles) {
        fprintf(stderr, "usage: cholesky [TILES [ROWS]], with 1 to 256 tiles and at least as many rows\n");
        MPI_Abort(MPI_COMM_WORLD, 2);
    }
    side = rows / tiles;

    /* The entry in row r and column c is min(r, c) + 1, so every entry of the factor is 1. */
    double *tile[tiles][tiles], error = 0;
    for (int i = 0; i < tiles; i++) {
        for (int j = 0; j <= i; j++) {
            tile[i][j] = malloc(sizeof(double) * side * side);
            for (int at = 0; at < side * side; at++) tile[i][j][at] = 1 + fmin(i * side + at / side, j * side + at % side);
        }
    }
    cholesky(tiles, tile);
    for (int i = 0; i < tiles; i++) {
        for (int j = 0; j <= i; j++) {
            for (int at = 0; at < side * side; at++)
                if (j < i || at % side <= at / side) error = fmax(error, fabs(tile[i][j][at] - 1));
            free(tile[i][j]);
        }
    }
    printf("%d by %d tiles of %d rows, with an error of %g\n", tiles, tiles, side, error);
    return MPI_Finalize();
}
