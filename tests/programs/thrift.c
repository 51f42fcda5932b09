/* Task handles, the overhead budget, filters and sampled calls. The first argument names the case. */
#include "check.h"
#include <pthread.h>
#include <rankscope.h>
#include <unistd.h>

static uint32_t early;

static void *one_task(void *unused) {
    rankscope_handle_begin(early);
    rankscope_handle_end(early);
    rankscope_task_begin("left open");
    return unused;
}

static void handles(void) {
    CHECK(rankscope_task_handle("early") == early);
    rankscope_handle_begin(early);
    rankscope_task_begin("inner");
    rankscope_handle_end(rankscope_task_handle("inner"));
    rankscope_task_end("early");
    for (int round = 0; round < 200; round++) {
        pthread_t worker;
        pthread_create(&worker, NULL, one_task, NULL);
        pthread_join(worker, NULL);
    }
}

static void false_handles(void) {
    for (int at = 0; at < 3; at++) {
        uint32_t handle = (uint32_t[]){0, 77, UINT32_MAX}[at];
        rankscope_handle_begin(handle);
        rankscope_handle_end(handle);
    }
}

/* Long enough for the budget to look several times, however slow the machine. Prints the calls of `tiny`. */
static void tiny_and_large(void) {
    rankscope_patch patch = {.id = 1, .dimensions = 1, .upper = {1}};
    long calls = 0;
    rankscope_set_patches(&patch, 1);
    for (double start = MPI_Wtime(); MPI_Wtime() < start + 0.6; rankscope_step()) {
        rankscope_task_begin("outer");
        for (int at = 0; at < 5000; at++, calls++) {
            rankscope_task_begin("tiny, hot");
            if (at == 0) MPI_Sendrecv_replace(&calls, 1, MPI_LONG, rank, 0, rank, 0, WORLD, MPI_STATUS_IGNORE);
            rankscope_task_end("tiny, hot");
            rankscope_patch_task_begin(1, "on a patch");
            rankscope_task_end("on a patch");
        }
        rankscope_task_begin("large");
        usleep(1000);
        rankscope_task_end("large");
        rankscope_task_end("outer");
    }
    if (rank == 0) printf("%ld", calls);
}

static void nested(void) {
    rankscope_task_begin("solve");
    rankscope_task_begin("wrapper");
    rankscope_task_begin("solve x");
    MPI_Barrier(WORLD);
    rankscope_task_end("solve x");
    rankscope_duration("solve kernel", 1);
    rankscope_task_end("wrapper");
    rankscope_task_end("solve");
    rankscope_duration("copy", 1);
}

/* Far more quick calls than are timed, and more pending receives than the quick table has places. */
static void many_quick_calls(void) {
    enum { MESSAGES = 1500 };
    static MPI_Request requests[2 * MESSAGES];
    static char out[100], in[MESSAGES][100];
    for (int round = 0; round < 10; round++) {
        rankscope_task_begin("post");
        for (int at = 0; at < MESSAGES; at++) MPI_Irecv(in[at], 100, MPI_BYTE, 1 - rank, 0, WORLD, &requests[at]);
        for (int at = 0; at < MESSAGES; at++) MPI_Isend(out, at % 100, MPI_BYTE, 1 - rank, 0, WORLD, &requests[MESSAGES + at]);
        rankscope_task_end("post");
        rankscope_task_begin("sleep");
        usleep(20000);
        rankscope_task_end("sleep");
        MPI_Waitall(2 * MESSAGES, requests, MPI_STATUSES_IGNORE);
    }
}

int main(int argc, char **argv) {
    int provided;
    early = rankscope_task_handle("early");
    rankscope_handle_begin(early);
    MPI_Init_thread(&argc, &argv, MPI_THREAD_FUNNELED, &provided);
    find_place();
    CHECK(CASE(handles) || CASE(false_handles) || CASE(tiny_and_large) || CASE(nested) || CASE(many_quick_calls));
    return MPI_Finalize();
}
