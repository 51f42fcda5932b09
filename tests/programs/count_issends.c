/* Preloaded to count rankscope's own messages, which go through PMPI_Issend, as an application's do not. */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <mpi.h>
#include <stdio.h>

int PMPI_Issend(const void *data, int bytes, MPI_Datatype type, int to, int tag, MPI_Comm comm, MPI_Request *request) {
    int from;
    PMPI_Comm_rank(comm, &from);
    FILE *log = fopen("own-messages", "a");
    fprintf(log, "%d %d %d\n", from, to, bytes);
    fclose(log);
    __typeof__(PMPI_Issend) *next = dlsym(RTLD_NEXT, "PMPI_Issend");
    return next(data, bytes, type, to, tag, comm, request);
}
