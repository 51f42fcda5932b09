/* Programs that rankscope must leave as they are. The first argument names the case. */
#define _GNU_SOURCE
#include "../check.h"
#include <pthread.h>
#include <sys/resource.h>
#include <unistd.h>

static void exchange(void) {
    for (int round = 0; round < 10; round++) {
        int out = round, in;
        MPI_Request requests[2];
        MPI_Status statuses[2];
        MPI_Irecv(&in, 1, MPI_INT, (rank + ranks - 1) % ranks, 0, WORLD, &requests[0]);
        MPI_Isend(&out, 1, MPI_INT, (rank + 1) % ranks, 0, WORLD, &requests[1]);
        MPI_Waitall(2, requests, statuses);
    }
}

/* The pauses make rankscope close frames and send them from this thread. */
static void *exchange_and_pause(void *unused) {
    exchange();
    for (int round = 0; round < 20; round++) usleep(20000), MPI_Barrier(WORLD);
    return unused;
}

static void small_stack(void) {
    pthread_t thread;
    pthread_attr_t attributes;
    pthread_attr_init(&attributes);
    CHECK(pthread_attr_setstacksize(&attributes, PTHREAD_STACK_MIN) == 0);
    CHECK(pthread_create(&thread, &attributes, exchange_and_pause, NULL) == 0);
    pthread_join(thread, NULL);
}

/* The message is too long for the persistent receive, and has arrived before the wait. */
static void truncated_receive(void) {
    int data[8] = {0};
    MPI_Request request;
    MPI_Status *volatile ignored = MPI_STATUSES_IGNORE;
    if (rank == 0) MPI_Recv_init(data, 2, MPI_INT, 1, 0, WORLD, &request), MPI_Start(&request);
    if (rank == 1) MPI_Send(data, 8, MPI_INT, 0, 0, WORLD);
    MPI_Barrier(WORLD);
    if (rank != 0) return;
    int class, code = MPI_Waitall(1, &request, ignored);
    MPI_Error_class(code, &class);
    printf("class %d, freed %d\n", class, request == MPI_REQUEST_NULL);
}

/* The receives end in a call that rankscope cannot see. */
static void profiling_names(void) {
#ifdef PROFILING_NAMES
    for (int round = 0; round < 400000; round++) {
        int out = round, in;
        MPI_Request receive, send;
        MPI_Irecv(&in, 1, MPI_INT, rank, 0, WORLD, &receive);
        MPI_Isend(&out, 1, MPI_INT, rank, 0, WORLD, &send);
        PMPI_Wait(&receive, MPI_STATUS_IGNORE);
        MPI_Wait(&send, MPI_STATUS_IGNORE);
    }
#endif
}

int main(int argc, char **argv) {
    int provided;
    const char *name = argv[1];
    MPI_Init_thread(&argc, &argv, strcmp(name, "small_stack") ? MPI_THREAD_SINGLE : MPI_THREAD_SERIALIZED, &provided);
    find_place();
    if (!strcmp(name, "small_stack")) small_stack();
    else if (!strcmp(name, "truncated_receive")) truncated_receive();
    else if (!strcmp(name, "truncated_receive_returns"))
        MPI_Comm_set_errhandler(WORLD, MPI_ERRORS_RETURN), truncated_receive();
    else if (!strcmp(name, "profiling_names")) profiling_names();
    else if (!strcmp(name, "runs")) exchange(), CHECK(rank != 0 || system(argv[2]) == 0);
    else if (!strcmp(name, "splits")) {
        MPI_Comm own;
        MPI_Comm_split(WORLD, rank, 0, &own);
    } else if (!strcmp(name, "synchronises")) {
        MPI_Request request;
        MPI_Ibarrier(WORLD, &request), MPI_Wait(&request, MPI_STATUS_IGNORE);
    } else exchange();
    if (rank == 0) printf("%s ended on %d ranks\n", name, ranks);
    return MPI_Finalize();
}
