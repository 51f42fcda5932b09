/* Lawful habits of programs that a tool inside them can turn into a hang. The first argument names one. */
#include "check.h"
#include <pthread.h>
#include <rankscope.h>
#include <sys/wait.h>
#include <unistd.h>

static void reaps_all_children(void) {
    if (fork() == 0) _exit(0);
    int reaped = 0;
    while (wait(NULL) > 0) reaped++;
    CHECK(reaped == 1);
}

static void timed_sum(void *in, void *inout, int *count, MPI_Datatype *type) {
    (void)count, (void)type;
    rankscope_task_begin("op");
    usleep(15000);
    *(int *)inout += *(int *)in;
    rankscope_task_end("op");
}

/* rankscope's own MPI calls drive the reduction on, and so run the callback. */
static void hooks_in_a_callback(void) {
    MPI_Op op;
    MPI_Op_create(timed_sum, 1, &op);
    for (int round = 0; round < 10; round++) {
        int one = 1, sum = 0, flag;
        MPI_Request request;
        MPI_Iallreduce(&one, &sum, 1, MPI_INT, op, WORLD, &request);
        usleep(30000);
        MPI_Iprobe(MPI_ANY_SOURCE, 0, WORLD, &flag, MPI_STATUS_IGNORE);
        MPI_Wait(&request, MPI_STATUS_IGNORE);
        CHECK(sum == ranks);
    }
}

static int dismiss(MPI_Comm comm, int key, void *value, void *state) {
    (void)comm, (void)key, (void)value, (void)state;
    return MPI_Send(NULL, 0, MPI_BYTE, 1, 0, WORLD);
}

static void dismisses_workers_in_finalize(void) {
    int key;
    if (rank == 0) {
        MPI_Comm_create_keyval(MPI_COMM_NULL_COPY_FN, dismiss, &key, NULL);
        MPI_Comm_set_attr(MPI_COMM_SELF, key, NULL);
    }
    rankscope_init(WORLD);
    if (rank == 1) MPI_Recv(NULL, 0, MPI_BYTE, 0, 0, WORLD, MPI_STATUS_IGNORE);
}

static void *listen_for_the_end(void *unused) {
    MPI_Recv(NULL, 0, MPI_BYTE, rank, 0, WORLD, MPI_STATUS_IGNORE);
    return unused;
}

static void keeps_a_listener(void) {
    pthread_t listener;
    pthread_create(&listener, NULL, listen_for_the_end, NULL);
    usleep(300000);
    MPI_Send(NULL, 0, MPI_BYTE, rank, 0, WORLD);
    pthread_join(listener, NULL);
}

static void pauses_before_init(void) {
    MPI_Pcontrol(0);
    rankscope_init(WORLD);
    MPI_Barrier(WORLD);
    MPI_Pcontrol(1);
    MPI_Barrier(WORLD);
}

static void numbers_steps_sparsely(void) {
    for (int step = 1; step <= 20000; step++) {
        rankscope_step_at(step * 100, 0);
        if (step == 15001) rankscope_snapshot("here");
    }
}

int main(int argc, char **argv) {
    int provided;
    MPI_Init_thread(&argc, &argv, MPI_THREAD_MULTIPLE, &provided);
    find_place();
    CHECK(CASE(reaps_all_children) || CASE(hooks_in_a_callback) || CASE(dismisses_workers_in_finalize) ||
          CASE(keeps_a_listener) || CASE(pauses_before_init) || CASE(numbers_steps_sparsely));
    return MPI_Finalize();
}
