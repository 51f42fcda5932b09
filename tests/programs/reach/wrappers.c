/* PMPI wrappers, as a program or another tool has them. They say at the end what they saw. */
#include <mpi.h>
#include <stdio.h>

static int sends;

int MPI_Init(int *argc, char ***argv) { return PMPI_Init(argc, argv); }

int MPI_Isend(const void *data, int count, MPI_Datatype type, int to, int tag, MPI_Comm comm, MPI_Request *request) {
    sends++;
    return PMPI_Isend(data, count, type, to, tag, comm, request);
}

int MPI_Finalize(void) {
    int rank;
    PMPI_Comm_rank(MPI_COMM_WORLD, &rank);
    if (rank == 0) printf("the wrappers saw %d sends\n", sends);
    fflush(stdout);
    return PMPI_Finalize();
}

#ifdef FORTRAN_TOO
void pmpi_isend_(void *, void *, void *, void *, void *, void *, void *, void *);

void mpi_isend_(void *data, void *count, void *type, void *to, void *tag, void *comm, void *request, void *error) {
    sends++;
    pmpi_isend_(data, count, type, to, tag, comm, request, error);
}
#endif
