// An error handler that throws, through MPI and our wrappers, on each of the wrappers' paths.
#include <cstdio>
#include <mpi.h>

static void throw_code(MPI_Comm *, int *code, ...) { throw *code; }

int main(int argc, char **argv) {
    MPI_Init(&argc, &argv);
    MPI_Errhandler handler;
    MPI_Comm_create_errhandler(throw_code, &handler);
    MPI_Comm_set_errhandler(MPI_COMM_WORLD, handler);
    int value = 0, caught = 0;
    try {
        MPI_Send(&value, 1, MPI_INT, 99, 0, MPI_COMM_WORLD);
    } catch (int) { caught++; }
    try {
        MPI_Bcast(&value, 1, MPI_INT, 99, MPI_COMM_WORLD);
    } catch (int) { caught++; }
    MPI_Barrier(MPI_COMM_WORLD);
    std::printf("caught %d\n", caught);
    return MPI_Finalize();
}
