/* Calls that are newer than the MPIs which the back ends are built with. For 2 ranks. */
#include "../check.h"

/* One partition of 2 GiB. */
static void large_partition(void) {
    const MPI_Count bytes = (MPI_Count)1 << 31;
    MPI_Request request;
    char *data = calloc(bytes, 1);
    if (rank == 0) MPI_Psend_init(data, 1, bytes, MPI_BYTE, 1, 0, WORLD, MPI_INFO_NULL, &request);
    else MPI_Precv_init(data, 1, bytes, MPI_BYTE, 0, 0, WORLD, MPI_INFO_NULL, &request);
    MPI_Start(&request);
    if (rank == 0) MPI_Pready(0, request);
    MPI_Wait(&request, MPI_STATUS_IGNORE);
    MPI_Request_free(&request);
}

static void of_mpi_4_0(void) {
    int out = 1, in;
    MPI_Request request;
    MPI_Isendrecv(&out, 1, MPI_INT, 1 - rank, 0, &in, 1, MPI_INT, 1 - rank, 0, WORLD, &request);
    MPI_Wait(&request, MPI_STATUS_IGNORE);
    MPI_Allreduce_init(&out, &in, 1, MPI_INT, MPI_SUM, WORLD, MPI_INFO_NULL, &request);
    MPI_Start(&request);
    MPI_Wait(&request, MPI_STATUS_IGNORE);
    MPI_Request_free(&request);
}

#ifdef MPICH
static void of_mpi_4_1(void) {
    char buffer[4096];
    int out = 1, in, size, flag, index;
    void *detached;
    MPI_Request request;
    MPI_Status status;
    MPI_Buffer_attach(buffer, sizeof buffer / 2);
    MPI_Comm_attach_buffer(WORLD, buffer + sizeof buffer / 2, sizeof buffer / 2);
    for (int form = 0; form < 3; form++) {
        MPI_Irecv(&in, 1, MPI_INT, 1 - rank, form, WORLD, &request);
        MPI_Bsend(&out, 1, MPI_INT, 1 - rank, form, WORLD);
        for (flag = 0; !flag;) {
            if (form == 0) MPI_Request_get_status_all(1, &request, &flag, &status);
            if (form == 1) MPI_Request_get_status_any(1, &request, &index, &flag, &status);
            if (form == 2) MPI_Request_get_status_some(1, &request, &flag, &index, &status);
        }
        if (form == 0) MPI_Wait(&request, &status);
        else MPI_Request_free(&request);
    }
    MPI_Buffer_flush();
    MPI_Comm_flush_buffer(WORLD);
    MPI_Comm_iflush_buffer(WORLD, &request);
    MPI_Wait(&request, &status);
    MPI_Comm_detach_buffer(WORLD, &detached, &size);
    MPI_Buffer_detach(&detached, &size);
}
#endif

int main(int argc, char **argv) {
    MPI_Init(&argc, &argv);
    find_place();
    if (!strcmp(argv[1], "4.0")) of_mpi_4_0();
    if (!strcmp(argv[1], "partition")) large_partition();
#ifdef MPICH
    if (!strcmp(argv[1], "4.1")) of_mpi_4_1();
#endif
#ifdef EXTENSION
    MPIX_Stream_progress(MPIX_STREAM_NULL);
#endif
    return MPI_Finalize();
}
