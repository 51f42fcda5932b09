/* The ring that ring.F90 and ring.py run too: five messages to the next rank, and two collectives. */
#include "check.h"

int main(int argc, char **argv) {
    MPI_Init(&argc, &argv);
    find_place();
    int next = (rank + 1) % ranks, previous = (rank + ranks - 1) % ranks, token = rank + 1, got[8], index, indices[2];
    MPI_Request requests[2] = {MPI_REQUEST_NULL, MPI_REQUEST_NULL};
    for (int form = 0; form < 3; form++) {
        MPI_Irecv(got, 8, MPI_INT, MPI_ANY_SOURCE, form, WORLD, &requests[1]);
        MPI_Send(&token, 1, MPI_INT, next, form, WORLD);
        if (form == 0) MPI_Waitall(2, requests, MPI_STATUSES_IGNORE);
        if (form == 1) MPI_Waitany(2, requests, &index, MPI_STATUS_IGNORE);
        if (form == 2) MPI_Waitsome(2, requests, &index, indices, MPI_STATUSES_IGNORE);
        token += got[0];
    }
    for (int round = 0; round < 2; round++) {
        MPI_Sendrecv(&token, 1, MPI_INT, next, 3, got, 8, MPI_INT, previous, 3, WORLD, MPI_STATUS_IGNORE);
        token += got[0];
    }
    int all[] = {token, token, token};
    MPI_Alltoall(MPI_IN_PLACE, 0, MPI_DATATYPE_NULL, all, 1, MPI_INT, WORLD);
    MPI_Allreduce(MPI_IN_PLACE, &token, 1, MPI_INT, MPI_SUM, WORLD);
    if (rank == 0) printf("%d %d %d %d\n", all[0], all[1], all[2], token);
    fflush(stdout);
    /* A child inherits the preload. */
    CHECK(system("true") == 0);
    return MPI_Finalize();
}
