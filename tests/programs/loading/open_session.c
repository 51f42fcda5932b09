/* Ends the world while a session is open. With an argument, it never closes that session. */
#include <mpi.h>

int main(int argc, char **argv) {
    MPI_Session session;
    MPI_Init(&argc, &argv);
    MPI_Session_init(MPI_INFO_NULL, MPI_ERRORS_RETURN, &session);
    MPI_Barrier(MPI_COMM_WORLD);
    MPI_Finalize();
    return argc > 1 ? 0 : MPI_Session_finalize(&session);
}
