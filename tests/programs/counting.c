/* Traffic that tools of this kind miscount. The first argument names the case. */
#include "check.h"
#include <pthread.h>

static char out[128], in[128];
static char *program;

static void first_to_second(MPI_Comm comm, int count, MPI_Datatype type) {
    int own;
    MPI_Comm_rank(comm, &own);
    if (own == 0) MPI_Send(out, count, type, 1, 0, comm);
    if (own == 1) MPI_Recv(in, count, type, 0, 0, comm, MPI_STATUS_IGNORE);
}

static void reused_handles(void) {
    for (int round = 0; round < 3; round++) {
        MPI_Comm comm;
        MPI_Datatype type;
        MPI_Comm_split(WORLD, 0, round == 1 ? rank : -rank, &comm);
        MPI_Type_contiguous(round == 0 ? 5 : 7, MPI_BYTE, &type);
        MPI_Type_commit(&type);
        first_to_second(comm, 1, type);
        MPI_Type_free(&type);
        MPI_Comm_free(&comm);
    }
}

/* World ranks 0, 2, 4, 3, 1: one stride, then none. */
static void shuffled_ranks(void) {
    MPI_Comm comm;
    int own = (int[]){0, 4, 1, 3, 2}[rank];
    MPI_Comm_split(WORLD, 0, own, &comm);
    MPI_Sendrecv(out, 1 + rank, MPI_BYTE, (own + 1) % 5, 0, in, 8, MPI_BYTE, MPI_ANY_SOURCE, 0, comm, MPI_STATUS_IGNORE);
}

static void freed_while_pending(void) {
    MPI_Comm comm;
    MPI_Datatype type;
    MPI_Request request = MPI_REQUEST_NULL;
    MPI_Comm_split(WORLD, 0, -rank, &comm);
    MPI_Type_contiguous(3, MPI_INT, &type);
    MPI_Type_commit(&type);
    if (rank == 0) MPI_Irecv(in, 5, type, MPI_ANY_SOURCE, 0, comm, &request);
    if (rank == 1) MPI_Isend(out, 4, MPI_INT, ranks - 1, 0, comm, &request);
    MPI_Type_free(&type);
    MPI_Comm_free(&comm);
    MPI_Wait(&request, MPI_STATUS_IGNORE);
}

static void intercommunicator(void) {
    MPI_Comm half, inter;
    MPI_Comm_split(WORLD, rank / 2, rank, &half);
    MPI_Intercomm_create(half, 0, WORLD, rank < 2 ? 2 : 0, 9, &inter);
    if (rank == 0) MPI_Send(out, 11, MPI_BYTE, 0, 0, inter);
    if (rank == 2) MPI_Recv(in, 11, MPI_BYTE, 0, 0, inter, MPI_STATUS_IGNORE);
    int root = rank == 1 ? MPI_ROOT : rank == 0 ? MPI_PROC_NULL : 1;
    MPI_Bcast(out, 6, MPI_BYTE, root, inter);
    MPI_Gather(out, 4, MPI_BYTE, in, 4, MPI_BYTE, root, inter);
}

static void spawn(void) {
    MPI_Comm other;
    MPI_Comm_get_parent(&other);
    if (other == MPI_COMM_NULL) {
        MPI_Comm_spawn(program, (char *[]){"spawn", NULL}, 1, MPI_INFO_NULL, 0, WORLD, &other, MPI_ERRCODES_IGNORE);
        if (rank == 1) MPI_Send(out, 13, MPI_BYTE, 0, 0, other);
    } else {
        MPI_Recv(in, 13, MPI_BYTE, 1, 0, other, MPI_STATUS_IGNORE);
    }
    MPI_Comm_disconnect(&other);
}

static void ignored_arguments(void) {
    int values[4] = {0}, ones[] = {1, 1, 1, 1}, places[] = {0, 1, 2, 3};
    values[rank] = rank + 1;
    MPI_Allgather(MPI_IN_PLACE, -77, MPI_DATATYPE_NULL, values, 1, MPI_INT, WORLD);
    CHECK(values[0] == 1 && values[3] == 4);
    MPI_Alltoallv(MPI_IN_PLACE, NULL, NULL, MPI_DATATYPE_NULL, values, ones, places, MPI_INT, WORLD);
    CHECK(values[0] == rank + 1 && values[3] == rank + 1);
    if (rank == 0) {
        MPI_Gather(MPI_IN_PLACE, -77, MPI_DATATYPE_NULL, values, 1, MPI_INT, 0, WORLD);
        MPI_Gatherv(MPI_IN_PLACE, -77, MPI_DATATYPE_NULL, values, ones, places, MPI_INT, 0, WORLD);
        MPI_Scatterv(values, ones, places, MPI_INT, MPI_IN_PLACE, -77, MPI_DATATYPE_NULL, 0, WORLD);
    } else {
        MPI_Gather(values, 1, MPI_INT, NULL, -77, MPI_DATATYPE_NULL, 0, WORLD);
        MPI_Gatherv(values, 1, MPI_INT, NULL, NULL, NULL, MPI_DATATYPE_NULL, 0, WORLD);
        MPI_Scatterv(NULL, NULL, NULL, MPI_DATATYPE_NULL, values, 1, MPI_INT, 0, WORLD);
    }
    MPI_Comm alone;
    MPI_Dist_graph_create_adjacent(WORLD, 0, places, places, 0, places, places, MPI_INFO_NULL, 0, &alone);
    CHECK(MPI_Neighbor_alltoallv(out, NULL, NULL, MPI_BYTE, in, NULL, NULL, MPI_BYTE, alone) == MPI_SUCCESS);
}

static void gigabytes(void) {
    MPI_Datatype gibibyte;
    MPI_Type_contiguous(1 << 27, MPI_DOUBLE, &gibibyte);
    MPI_Type_commit(&gibibyte);
    char *buffer = calloc(3, 1 << 30);
    if (rank == 0) MPI_Send(buffer, 3, gibibyte, 1, 0, WORLD);
    if (rank == 1) MPI_Recv(buffer, 3, gibibyte, 0, 0, WORLD, MPI_STATUS_IGNORE);
#if MPI_VERSION >= 4
    if (rank == 0) MPI_Send_c(buffer, 3LL << 30, MPI_BYTE, 1, 0, WORLD);
    if (rank == 1) MPI_Recv_c(buffer, 3LL << 30, MPI_BYTE, 0, 0, WORLD, MPI_STATUS_IGNORE);
#endif
}

static void any_source(void) {
    MPI_Request request = MPI_REQUEST_NULL;
    if (rank == 0) MPI_Irecv(in, 100, MPI_BYTE, MPI_ANY_SOURCE, MPI_ANY_TAG, WORLD, &request);
    if (rank == 2) MPI_Send(out, 10, MPI_BYTE, 0, 0, WORLD);
    MPI_Waitall(1, &request, MPI_STATUSES_IGNORE);
}

static void proc_null(void) {
    MPI_Request requests[4];
    MPI_Message message;
    MPI_Sendrecv(out, 8, MPI_BYTE, MPI_PROC_NULL, 0, in, 8, MPI_BYTE, MPI_PROC_NULL, 0, WORLD, MPI_STATUS_IGNORE);
    MPI_Mprobe(MPI_PROC_NULL, 0, WORLD, &message, MPI_STATUS_IGNORE);
    MPI_Mrecv(in, 8, MPI_BYTE, &message, MPI_STATUS_IGNORE);
    MPI_Send_init(out, 8, MPI_BYTE, MPI_PROC_NULL, 0, WORLD, &requests[0]);
    MPI_Recv_init(in, 8, MPI_BYTE, MPI_PROC_NULL, 0, WORLD, &requests[1]);
    MPI_Startall(2, requests);
    MPI_Irecv(in, 8, MPI_BYTE, MPI_PROC_NULL, 0, WORLD, &requests[2]);
    MPI_Isend(out, 8, MPI_BYTE, MPI_PROC_NULL, 0, WORLD, &requests[3]);
    MPI_Waitall(4, requests, MPI_STATUSES_IGNORE);
}

static void shared_request_handle(void) {
    MPI_Request requests[2];
    for (int at = 0; at < 2; at++) {
        if (rank == 0) MPI_Isend(out, 1 + at, MPI_BYTE, 1, 0, WORLD, &requests[at]);
        if (rank == 1) MPI_Irecv(in + 8 * at, 8, MPI_BYTE, 0, 0, WORLD, &requests[at]);
    }
    MPI_Waitall(2, requests, MPI_STATUSES_IGNORE);
}

static void persistent(void) {
    MPI_Request request;
    if (rank == 0) MPI_Send_init(out, 16, MPI_BYTE, 1, 0, WORLD, &request);
    else MPI_Recv_init(in, 99, MPI_BYTE, MPI_ANY_SOURCE, 0, WORLD, &request);
    for (int start = 0; start < 5; start++) {
        MPI_Start(&request);
        MPI_Wait(&request, MPI_STATUS_IGNORE);
        MPI_Wait(&request, MPI_STATUS_IGNORE);
    }
    MPI_Request_free(&request);
}

static void failed_and_cancelled(void) {
    MPI_Request request;
    MPI_Comm_set_errhandler(WORLD, MPI_ERRORS_RETURN);
    CHECK(MPI_Send(out, 8, MPI_BYTE, 99, 0, WORLD) != MPI_SUCCESS);
    CHECK(MPI_Send(out, 8, MPI_DATATYPE_NULL, 1, 0, WORLD) != MPI_SUCCESS);
    MPI_Irecv(in, 8, MPI_BYTE, 0, 5, WORLD, &request);
    MPI_Cancel(&request);
    MPI_Wait(&request, MPI_STATUS_IGNORE);
}

static void *ten_thousand(void *tag) {
    int values[100] = {0};
    MPI_Request requests[100];
    for (int batch = 0; batch < 100; batch++) {
        for (int at = 0; at < 100; at++) {
            if (rank == 0) MPI_Isend(&values[at], 1, MPI_INT, 1, (int)(long)tag, WORLD, &requests[at]);
            else MPI_Irecv(&values[at], 1, MPI_INT, 0, (int)(long)tag, WORLD, &requests[at]);
        }
        MPI_Waitall(100, requests, MPI_STATUSES_IGNORE);
    }
    return NULL;
}

static void threads(void) {
    pthread_t workers[8];
    for (long at = 0; at < 8; at++) pthread_create(&workers[at], NULL, ten_thousand, (void *)at);
    for (int at = 0; at < 8; at++) pthread_join(workers[at], NULL);
}

/* Long enough for several batches to go to rank 0. */
static void wildcards(void) {
    int found = 0;
    for (double start = MPI_Wtime(); MPI_Wtime() < start + 0.6;) {
        MPI_Iprobe(MPI_ANY_SOURCE, MPI_ANY_TAG, WORLD, &found, MPI_STATUS_IGNORE);
        CHECK(!found);
    }
    MPI_Barrier(WORLD);
    MPI_Status status;
    if (rank == 1) MPI_Send(out, 3, MPI_BYTE, 0, 42, WORLD);
    if (rank == 0) MPI_Recv(in, 128, MPI_BYTE, MPI_ANY_SOURCE, MPI_ANY_TAG, WORLD, &status);
    CHECK(rank != 0 || (status.MPI_SOURCE == 1 && status.MPI_TAG == 42));
}

static void pcontrol(void) {
    first_to_second(WORLD, 1, MPI_BYTE);
    MPI_Pcontrol(0);
    first_to_second(WORLD, 10, MPI_BYTE);
    MPI_Barrier(WORLD);
    MPI_Pcontrol(1);
    first_to_second(WORLD, 100, MPI_BYTE);
}

int main(int argc, char **argv) {
    int wanted = strcmp(argv[1], "threads") == 0 ? MPI_THREAD_MULTIPLE : MPI_THREAD_SINGLE, provided;
    program = argv[0];
    MPI_Init_thread(&argc, &argv, wanted, &provided);
    CHECK(provided == wanted);
    find_place();
    CHECK(CASE(reused_handles) || CASE(freed_while_pending) || CASE(intercommunicator) || CASE(spawn) ||
          CASE(ignored_arguments) || CASE(gigabytes) || CASE(any_source) || CASE(proc_null) ||
          CASE(shared_request_handle) || CASE(persistent) || CASE(failed_and_cancelled) || CASE(threads) ||
          CASE(wildcards) || CASE(shuffled_ranks) || CASE(pcontrol));
    return MPI_Finalize();
}
