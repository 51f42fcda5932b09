/* Planted deadlocks, and their twins that only take long. Each group of four world ranks plays the case that
 * the argument of its number names. A twin ends when the file `end` appears, and then steps until `exit` does. */
#include "check.h"
#include <poll.h>
#include <pthread.h>
#include <rankscope.h>
#include <semaphore.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <unistd.h>

#define IGNORE MPI_STATUS_IGNORE

/* Its ranks run backwards, so that none is its world rank. `me` and the peers below count forwards. */
static MPI_Comm team;
static int me, word;

static void send_to(int peer, int tag) { MPI_Ssend(&me, 1, MPI_INT, 3 - peer, tag, team); }
static void hear(int peer, int tag) { MPI_Recv(&word, 1, MPI_INT, 3 - peer, tag, team, IGNORE); }
static void post(int peer, int tag, MPI_Request *request) {
    static int words[2];
    MPI_Irecv(&words[tag % 2], 1, MPI_INT, 3 - peer, tag, team, request);
}

static int has_ended(void) {
    usleep(20000);
    return access("end", F_OK) == 0;
}

static void compute(void) {
    rankscope_task_begin("solve");
    while (!has_ended()) {}
    rankscope_task_end("solve");
}

/* Deadlocks */

static void receives(void) {
    if (me < 2) hear(1 - me, 7);
    if (me == 2) hear(1, 0);
    if (me == 3) MPI_Barrier(team);
}

static void sends(void) {
    static char large[1 << 22];
    if (me == 0) send_to(1, 0);
    else MPI_Send(large, sizeof large, MPI_CHAR, 3 - (me % 3 + 1), 0, team);
}

static void tags(void) {
    if (me == 0) send_to(1, 1);
    if (me == 1) hear(0, 2);
    if (me > 1) MPI_Sendrecv(&me, 1, MPI_INT, me - 2, 0, &word, 1, MPI_INT, 3, 0, team, IGNORE);
}

/* The ranks of a ring exchange with both neighbours, until 1 forgets its message to 2. */
static void halo(void) {
    for (int step = 0;; step++) {
        MPI_Request requests[4] = {[3] = MPI_REQUEST_NULL};
        post((me + 1) % 4, 0, &requests[0]);
        post((me + 3) % 4, 1, &requests[1]);
        MPI_Isend(&me, 1, MPI_INT, 3 - (me + 3) % 4, 0, team, &requests[2]);
        if (me != 1 || step < 5) MPI_Isend(&me, 1, MPI_INT, 3 - (me + 1) % 4, 1, team, &requests[3]);
        MPI_Waitall(4, requests, MPI_STATUSES_IGNORE);
    }
}

static void requests(void) {
    MPI_Request pair[2];
    if (me == 0) MPI_Issend(&me, 1, MPI_INT, 3 - 1, 0, team, pair), MPI_Wait(pair, IGNORE);
    if (me == 1) MPI_Recv_init(&word, 1, MPI_INT, 3 - 2, 0, team, pair), MPI_Start(pair), MPI_Wait(pair, IGNORE);
    if (me > 1) post(0, 0, pair), post(1, 1, pair + 1), MPI_Waitany(2, pair, &word, IGNORE);
}

static void probes(void) {
    MPI_Message message;
    if (me == 1) MPI_Probe(3 - 2, MPI_ANY_TAG, team, IGNORE);
    else if (me == 2) MPI_Mprobe(3 - 1, 0, team, &message, IGNORE);
    else MPI_Recv(&word, 1, MPI_INT, MPI_ANY_SOURCE, 0, team, IGNORE);
}

static void collectives(void) {
    if (me == 2) MPI_Allreduce(&me, &word, 1, MPI_INT, MPI_SUM, team);
    else MPI_Barrier(team);
}

/* The same call among the same ranks, but not on the same communicator. */
static void communicators(void) {
    MPI_Comm pair, copy;
    MPI_Request request;
    MPI_Comm_split(team, me / 2, 0, &pair);
    MPI_Comm_dup(pair, &copy);
    if (me < 2) MPI_Barrier(me ? pair : copy);
    if (me == 2) MPI_Ibarrier(team, &request), MPI_Wait(&request, IGNORE);
    if (me == 3) MPI_Comm_dup(pair, &copy);
}

/* For a job of one team. Freed handles come back. */
static void duplicates(void) {
    MPI_Comm copy;
    for (int round = 0; round < 20; round++) {
        MPI_Comm_dup(WORLD, &copy);
        MPI_Barrier(copy), MPI_Barrier(copy);
        if (round < 19) MPI_Comm_free(&copy);
    }
    MPI_Barrier(me == 3 ? copy : WORLD);
}

static void finalizes(void) {
    if (me == 0) hear(1, 0);
    if (me == 2) hear(0, 0);
}

/* 1 broadcasts where the others meet, and so gets away. */
static void gets_away(void) {
    if (me == 1) MPI_Bcast(&word, 1, MPI_INT, 3 - 1, team), MPI_Comm_free(&team);
    else MPI_Barrier(team);
}

/* MPI buffers the message, which has the wrong tag. */
static void small_message(void) {
    if (me == 0) MPI_Send(&me, 1, MPI_INT, 3 - 1, 1, team), hear(1, 0);
    else hear(0, 2);
}

/* The receives that were posted first have the wrong tag. */
static void posted_in_vain(void) {
    MPI_Request request;
    if (me < 2) post(1 - me, 2, &request), send_to(1 - me, 1);
    else hear(0, 0);
}

static void no_root(void) {
    if (me == 0) hear(1, 0);
    else MPI_Bcast(&word, 1, MPI_INT, 3, team);
}

/* 1 waits from the start, and leaves its process id. 0 closes the cycle when the file `end` appears. */
static void closes_late(void) {
    if (me == 1) {
        FILE *file = fopen("pid", "w");
        CHECK(file && fprintf(file, "%d", getpid()) > 0 && fclose(file) == 0);
    }
    if (me == 0) compute();
    hear(me == 0, 0);
}

static void *hear_the_partner(void *tag) {
    int own;
    MPI_Recv(&own, 1, MPI_INT, 3 - (me ^ 1), (int)(size_t)tag, team, IGNORE);
    return NULL;
}

static void threads(void) {
    pthread_t both[2];
    if (me > 1) hear(0, 0);
    for (size_t at = 0; at < 2; at++) pthread_create(&both[at], NULL, hear_the_partner, (void *)at);
    pthread_join(both[0], NULL);
}

/* Twins */

static void computes(void) {
    if (me == 2) compute();
    MPI_Barrier(team);
}

/* 1 has given 0 all that it needs, and awaits its answer. So has 3. */
static void half_done(void) {
    MPI_Request pair[2];
    if (me == 0) post(1, 0, pair), post(2, 1, pair + 1), MPI_Waitall(2, pair, MPI_STATUSES_IGNORE), send_to(1, 0);
    if (me == 1) send_to(0, 0), hear(0, 0);
    if (me == 2) compute(), send_to(0, 1);
    MPI_Barrier(team);
}

/* Those that are not its root may leave a gather early, and then wait for the root. */
static void gathers(void) {
    int all[4];
    if (me == 2) compute();
    MPI_Gather(&me, 1, MPI_INT, all, 1, MPI_INT, 3, team);
    if (me == 0) send_to(1, 0), send_to(3, 0);
    if (me % 2) hear(0, 0);
}

static void any_source(void) {
    if (me == 2) compute(), send_to(0, 0);
    if (me == 0) MPI_Recv(&word, 1, MPI_INT, MPI_ANY_SOURCE, 0, team, IGNORE), send_to(1, 0), send_to(3, 0);
    if (me % 2) hear(0, 0);
}

static void *compute_and_send(void *unused) {
    while (!has_ended()) {}
    send_to(1, 0);
    return unused;
}

/* The thread that will end it has yet to call MPI, or a hook. */
static void late_thread(void) {
    pthread_t other;
    if (me == 0) pthread_create(&other, NULL, compute_and_send, NULL), hear(1, 0), pthread_join(other, NULL);
    if (me == 1) hear(0, 0), send_to(0, 0);
    MPI_Barrier(team);
}

static void *await_input_and_send(void *unused) {
    int ends[2];
    sem_t *shared = mmap(NULL, sizeof *shared, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    CHECK(pipe(ends) == 0 && shared != MAP_FAILED && sem_init(shared, 1, 0) == 0);
    if (me == 0) poll(&(struct pollfd){.fd = ends[0], .events = POLLIN}, 1, -1);
    else sem_wait(shared);
    send_to(me + 1, 0);
    return unused;
}

/* The threads that would end it wait for another process: in poll, and on a shared semaphore. */
static void input_threads(void) {
    pthread_t other;
    if (me % 2 == 0) pthread_create(&other, NULL, await_input_and_send, NULL);
    hear(me ^ 1, 0);
}

/* Writing its page would raise SIGXFSZ in rank 1. */
static void no_room(void) {
    if (me == 1) CHECK(setrlimit(RLIMIT_FSIZE, &(struct rlimit){0, 0}) == 0);
    computes();
}

/* A pipe with no writer stands for a disk that takes its time. */
static void slow_file(void) {
    MPI_File file;
    if (me == 2) MPI_File_open(MPI_COMM_SELF, "pipe", MPI_MODE_RDONLY, MPI_INFO_NULL, &file);
    MPI_Barrier(team);
}

static void add_slowly(void *in, void *sum, int *count, MPI_Datatype *type) {
    (void)in, (void)sum, (void)count, (void)type;
    while (me == 2 && !has_ended()) {}
}

/* The others have left the reduction, and wait for its root. */
static void slow_sum(void) {
    MPI_Op slow;
    MPI_Op_create(add_slowly, 1, &slow);
    MPI_Reduce(&me, &word, 1, MPI_INT, slow, 3 - 2, team);
    MPI_Barrier(team);
}

static void many_calls(void) {
    for (int is_over = me == 0 || me == 3; !is_over;) {
        if (me == 1) is_over = has_ended(), MPI_Send(&is_over, 1, MPI_INT, 3 - 2, 0, team);
        else hear(1, 0), is_over = word;
    }
    MPI_Barrier(team);
}

static void polls(void) {
    while (me == 2 && !has_ended()) MPI_Iprobe(0, 0, team, &word, IGNORE);
    MPI_Barrier(team);
}

int main(int argc, char **argv) {
    int level = getenv("THREADS") ? MPI_THREAD_MULTIPLE : MPI_THREAD_SINGLE, provided;
    MPI_Init_thread(&argc, &argv, level, &provided);
    find_place();
    me = rank % 4;
    MPI_Comm_split(WORLD, rank / 4, -rank, &team);
    argv += rank / 4;
    /* A small job has a past; a larger one stalls before rank 0 has heard from all. */
    for (int step = 0; step < 80 && ranks == 4; step++) usleep(5000), MPI_Barrier(WORLD), rankscope_step();
    rankscope_task_begin("exchange");
    CHECK(CASE(receives) || CASE(sends) || CASE(tags) || CASE(halo) || CASE(requests) || CASE(probes) ||
          CASE(collectives) || CASE(communicators) || CASE(finalizes) || CASE(gets_away) || CASE(threads) ||
          CASE(computes) || CASE(half_done) || CASE(gathers) || CASE(any_source) || CASE(late_thread) ||
          CASE(slow_file) || CASE(slow_sum) || CASE(many_calls) || CASE(duplicates) || CASE(polls) ||
          CASE(small_message) || CASE(posted_in_vain) || CASE(no_root) || CASE(closes_late) ||
          CASE(input_threads) || CASE(no_room));
    rankscope_task_end("exchange");
    while (access("end", F_OK) == 0 && access("exit", F_OK) != 0) usleep(20000), rankscope_step();
    return MPI_Finalize();
}
