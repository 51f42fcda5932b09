/* Correct exchanges of one large message. Each case has ranks of its own, and all run at once. Every transfer
 * stops half-way until the file `end` appears, so it takes long on any machine. */
#include "check.h"
#include <signal.h>
#include <sys/mman.h>
#include <unistd.h>

#define IGNORE MPI_STATUS_IGNORE
#define BYTES (1 << 20)
#define LARGE_OUT(peer) out, BYTES, MPI_CHAR, peer, 1, team
#define LARGE_IN(peer) in, 1, strided, peer, 1, team

static MPI_Comm team;
static MPI_Datatype strided;
static MPI_Request requests[2];
static char out[BYTES], *in;
static int me, word;

static void await_end(void) {
    while (access("end", F_OK) != 0) usleep(20000);
}

/* MPI unpacks a strided type itself, so it runs into the protected half of the receive buffer. */
static void on_fault(int signal) {
    (void)signal;
    await_end();
    mprotect(in, 2 * BYTES, PROT_READ | PROT_WRITE);
}

static void send_word(int peer) { MPI_Send(&me, 1, MPI_INT, peer, 2, team); }
static void receive_word(int peer) { MPI_Recv(&word, 1, MPI_INT, peer, 2, team, IGNORE); }
static void send_both(void) { MPI_Ssend(LARGE_OUT(1)), send_word(1); }

static void plain(void) {
    if (me == 0) MPI_Send(LARGE_OUT(1));
    else MPI_Recv(LARGE_IN(0), IGNORE);
}

static void waitall(void) {
    MPI_Irecv(LARGE_IN(1 - me), requests), MPI_Isend(LARGE_OUT(1 - me), requests + 1);
    MPI_Waitall(2, requests, MPI_STATUSES_IGNORE);
}

static void two_waits(void) {
    MPI_Irecv(LARGE_IN(1 - me), requests), MPI_Isend(LARGE_OUT(1 - me), requests + 1);
    MPI_Wait(requests, IGNORE), MPI_Wait(requests + 1, IGNORE);
}

static void irecv_send(void) {
    MPI_Irecv(LARGE_IN(1 - me), requests), MPI_Send(LARGE_OUT(1 - me)), MPI_Wait(requests, IGNORE);
}

static void isend_recv(void) {
    MPI_Isend(LARGE_OUT(1 - me), requests), MPI_Recv(LARGE_IN(1 - me), IGNORE), MPI_Wait(requests, IGNORE);
}

static void sendrecv(void) { MPI_Sendrecv(out, BYTES, MPI_CHAR, 1 - me, 1, LARGE_IN(1 - me), IGNORE); }

static void broadcast(void) { MPI_Bcast(me ? in : out, me ? 1 : BYTES, me ? strided : MPI_CHAR, 0, team); }

static void posted_wildcard(void) {
    if (me == 0) MPI_Send(LARGE_OUT(1));
    else MPI_Irecv(in, 1, strided, MPI_ANY_SOURCE, MPI_ANY_TAG, team, requests);
    MPI_Barrier(team);
    if (me == 1) MPI_Wait(requests, IGNORE);
}

static void blocking_wildcard(void) {
    if (me == 0) MPI_Isend(LARGE_OUT(1), requests), receive_word(1), MPI_Wait(requests, IGNORE);
    else MPI_Recv(LARGE_IN(MPI_ANY_SOURCE), IGNORE), send_word(0);
}

static void persistent(void) {
    if (me == 0) send_both();
    else MPI_Recv_init(LARGE_IN(0), requests), MPI_Start(requests), receive_word(0), MPI_Wait(requests, IGNORE);
}

/* The second request cannot complete before the call returns. */
static void waitany(void) {
    int index;
    if (me == 0) {
        MPI_Isend(LARGE_OUT(1), requests), receive_word(1), send_word(1), MPI_Wait(requests, IGNORE);
        return;
    }
    MPI_Irecv(LARGE_IN(0), requests), MPI_Irecv(&word, 1, MPI_INT, 0, 2, team, requests + 1);
    MPI_Waitany(2, requests, &index, IGNORE), send_word(0), MPI_Wait(requests + 1, IGNORE);
}

static void buffered(void) {
    static char buffer[BYTES + MPI_BSEND_OVERHEAD];
    if (me == 0) MPI_Buffer_attach(buffer, sizeof buffer), MPI_Bsend(LARGE_OUT(1)), receive_word(1);
    else MPI_Recv(LARGE_IN(0), IGNORE), send_word(0);
}

static void freed_receive(void) {
    if (me == 0) send_both();
    else MPI_Irecv(LARGE_IN(0), requests), MPI_Request_free(requests), receive_word(0);
}

static void cancelled_receive(void) {
    if (me == 0) {
        MPI_Isend(LARGE_OUT(1), requests), receive_word(1), MPI_Wait(requests, IGNORE);
        return;
    }
    MPI_Irecv(&word, 1, MPI_INT, 0, 2, team, requests), MPI_Cancel(requests);
    MPI_Irecv(LARGE_IN(0), requests + 1), MPI_Waitall(2, requests, MPI_STATUSES_IGNORE), send_word(0);
}

static void inactive_receive(void) {
    if (me == 0) {
        MPI_Isend(LARGE_OUT(1), requests), receive_word(1), MPI_Wait(requests, IGNORE);
        return;
    }
    MPI_Recv_init(&word, 1, MPI_INT, 0, 2, team, requests);
    MPI_Irecv(LARGE_IN(0), requests + 1), MPI_Waitall(2, requests, MPI_STATUSES_IGNORE), send_word(0);
}

/* Rank 2 joins only when rank 1 has sent its block. */
static void late_member(void) {
    int counts[3] = {0, 1, 0}, places[3] = {0};
    if (me == 2) receive_word(1);
    MPI_Igatherv(out, me == 1 ? BYTES : 0, MPI_CHAR, in, counts, places, strided, 0, team, requests);
    MPI_Wait(requests, IGNORE);
    if (me == 1) send_word(2);
}

/* Each has two ranks, but the last has three. */
static void (*const CASES[])(void) = {
    plain,   waitall,  two_waits,     irecv_send,        isend_recv,       sendrecv,          broadcast, posted_wildcard,
    waitany, buffered, freed_receive, cancelled_receive, inactive_receive, blocking_wildcard, persistent, late_member,
};

int main(int argc, char **argv) {
    int cases = sizeof CASES / sizeof *CASES;
    MPI_Init(&argc, &argv);
    find_place();
    CHECK(ranks == 2 * cases + 1);
    int own = rank / 2 < cases ? rank / 2 : cases - 1;
    MPI_Comm_split(WORLD, own, 0, &team);
    MPI_Comm_rank(team, &me);
    MPI_Type_vector(BYTES, 1, 2, MPI_CHAR, &strided);
    MPI_Type_commit(&strided);
    in = mmap(NULL, 2 * BYTES, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    CHECK(in != MAP_FAILED && mprotect(in + BYTES, BYTES, PROT_NONE) == 0);
    signal(SIGSEGV, on_fault);
    CASES[own]();
    MPI_Barrier(team);
    return MPI_Finalize();
}
