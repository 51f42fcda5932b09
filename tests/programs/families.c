/* Every family of calls, in each of its forms. The first argument names the family. */
#include "check.h"

static char out[4096], in[4096];

/* Rank 0 sends 1, 2, 4, ... bytes, each in another way, so the total shows which one was missed. */
static void send_modes(void) {
    static char attached[8192];
    MPI_Request posted[12], request;
    int size = 1;
    MPI_Buffer_attach(attached, sizeof attached);
    for (int at = 0; rank == 1 && at < 12; at++) MPI_Irecv(malloc(4096), 4096, MPI_BYTE, 0, 0, WORLD, &posted[at]);
    MPI_Barrier(WORLD);
    if (rank == 1) {
        MPI_Waitall(12, posted, MPI_STATUSES_IGNORE);
        return;
    }
    __typeof__(MPI_Send) *blocking[] = {MPI_Send, MPI_Bsend, MPI_Ssend, MPI_Rsend};
    __typeof__(MPI_Isend) *immediate[] = {MPI_Isend, MPI_Ibsend, MPI_Issend, MPI_Irsend};
    __typeof__(MPI_Isend) *persistent[] = {MPI_Send_init, MPI_Bsend_init, MPI_Ssend_init, MPI_Rsend_init};
    for (int mode = 0; mode < 4; mode++, size *= 8) {
        blocking[mode](out, size, MPI_BYTE, 1, 0, WORLD);
        immediate[mode](out, 2 * size, MPI_BYTE, 1, 0, WORLD, &request);
        MPI_Wait(&request, MPI_STATUS_IGNORE);
        persistent[mode](out, 4 * size, MPI_BYTE, 1, 0, WORLD, &request);
        MPI_Startall(1, &request);
        MPI_Wait(&request, MPI_STATUS_IGNORE);
        MPI_Request_free(&request);
    }
}

static void receive_forms(void) {
    if (rank == 0) {
        for (int form = 0; form < 12; form++) MPI_Send(out, 1 << form, MPI_BYTE, 1, form, WORLD);
        return;
    }
    MPI_Message message;
    MPI_Status statuses[2];
    for (int form = 0; form < 12; form++) {
        MPI_Request requests[2] = {MPI_REQUEST_NULL, MPI_REQUEST_NULL};
        int done = 0, index, indices[2];
        if (form < 8 || form == 11) MPI_Irecv(in, 4096, MPI_BYTE, MPI_ANY_SOURCE, form, WORLD, &requests[1]);
        if (form == 0) MPI_Wait(&requests[1], statuses);
        if (form == 1) MPI_Waitall(2, requests, statuses);
        if (form == 2) MPI_Waitany(2, requests, &index, MPI_STATUS_IGNORE);
        if (form == 3) MPI_Waitsome(2, requests, &done, indices, MPI_STATUSES_IGNORE);
        while (form == 4 && !done) MPI_Test(&requests[1], &done, MPI_STATUS_IGNORE);
        while (form == 5 && !done) MPI_Testall(2, requests, &done, MPI_STATUSES_IGNORE);
        while (form == 6 && !done) MPI_Testany(2, requests, &index, &done, statuses);
        while (form == 7 && !done) MPI_Testsome(2, requests, &done, indices, statuses);
        while (form == 11 && !done) MPI_Request_get_status(requests[1], &done, MPI_STATUS_IGNORE);
        if (form == 11) MPI_Request_free(&requests[1]);
        if (form == 8) {
            MPI_Probe(0, form, WORLD, statuses);
            MPI_Recv(in, 4096, MPI_BYTE, 0, form, WORLD, statuses);
        }
        if (form == 9) {
            MPI_Mprobe(MPI_ANY_SOURCE, form, WORLD, &message, MPI_STATUS_IGNORE);
            MPI_Mrecv(in, 4096, MPI_BYTE, &message, MPI_STATUS_IGNORE);
        }
        if (form == 10) {
            while (!done) MPI_Improbe(MPI_ANY_SOURCE, form, WORLD, &done, &message, MPI_STATUS_IGNORE);
            MPI_Imrecv(in, 4096, MPI_BYTE, &message, requests);
            MPI_Wait(requests, MPI_STATUS_IGNORE);
        }
    }
}

static void exchanges(void) {
    int peer = 1 - rank;
    MPI_Sendrecv(out, 1, MPI_BYTE, peer, 0, in, 99, MPI_BYTE, peer, 0, WORLD, MPI_STATUS_IGNORE);
    MPI_Sendrecv_replace(in, 2, MPI_BYTE, peer, 0, peer, 0, WORLD, MPI_STATUS_IGNORE);
#if MPI_VERSION >= 4
    MPI_Request requests[2];
    MPI_Isendrecv(out, 4, MPI_BYTE, peer, 0, in, 4, MPI_BYTE, peer, 0, WORLD, &requests[0]);
    MPI_Isendrecv_replace(in + 8, 8, MPI_BYTE, peer, 1, peer, 1, WORLD, &requests[1]);
    MPI_Waitall(2, requests, MPI_STATUSES_IGNORE);
    MPI_Psend_init(out, 4, 4, MPI_BYTE, peer, 2, WORLD, MPI_INFO_NULL, &requests[0]);
    MPI_Precv_init(in, 4, 4, MPI_BYTE, peer, 2, WORLD, MPI_INFO_NULL, &requests[1]);
    MPI_Startall(2, requests);
    MPI_Pready_range(0, 3, requests[0]);
    MPI_Waitall(2, requests, MPI_STATUSES_IGNORE);
    MPI_Request_free(&requests[0]);
    MPI_Request_free(&requests[1]);
#endif
}

#if MPI_VERSION >= 4
#define INIT(Name) MPI_##Name##_init
#else
#include <mpi-ext.h>
#define INIT(Name) MPIX_##Name##_init
#endif

#define PERSISTENT(Name, ...) \
    (INIT(Name)(__VA_ARGS__, MPI_INFO_NULL, &request), MPI_Start(&request), MPI_Wait(&request, MPI_STATUS_IGNORE), \
     MPI_Request_free(&request))

/* Runs a collective three times, once in each form, as one step. */
#define THRICE(Name, Iname, ...) \
    (MPI_##Name(__VA_ARGS__), MPI_##Iname(__VA_ARGS__, &request), MPI_Wait(&request, MPI_STATUS_IGNORE), \
     PERSISTENT(Name, __VA_ARGS__), rankscope_step())

void rankscope_step(void);

/* On 3 ranks. In the v forms, rank r has r + 1 bytes, or gets that many. */
static void collectives(void) {
    int own = rank + 1, rising[] = {1, 2, 3}, owns[] = {own, own, own}, places[] = {0, 8, 16};
    MPI_Datatype types[] = {MPI_BYTE, MPI_BYTE, MPI_BYTE};
    MPI_Request request;
    MPI_Comm line;
    MPI_Cart_create(WORLD, 1, &ranks, (int[]){0}, 0, &line);
    THRICE(Barrier, Ibarrier, WORLD);
    THRICE(Bcast, Ibcast, out, 5, MPI_BYTE, 1, WORLD);
    THRICE(Reduce, Ireduce, out, in, 5, MPI_BYTE, MPI_BOR, 1, WORLD);
    THRICE(Allreduce, Iallreduce, out, in, 5, MPI_BYTE, MPI_BOR, WORLD);
    THRICE(Scan, Iscan, out, in, 5, MPI_BYTE, MPI_BOR, WORLD);
    THRICE(Exscan, Iexscan, out, in, 5, MPI_BYTE, MPI_BOR, WORLD);
    THRICE(Reduce_scatter_block, Ireduce_scatter_block, out, in, 5, MPI_BYTE, MPI_BOR, WORLD);
    THRICE(Reduce_scatter, Ireduce_scatter, out, in, rising, MPI_BYTE, MPI_BOR, WORLD);
    THRICE(Gather, Igather, out, 5, MPI_BYTE, in, 5, MPI_BYTE, 1, WORLD);
    THRICE(Gatherv, Igatherv, out, own, MPI_BYTE, in, rising, places, MPI_BYTE, 1, WORLD);
    THRICE(Scatter, Iscatter, out, 5, MPI_BYTE, in, 5, MPI_BYTE, 1, WORLD);
    THRICE(Scatterv, Iscatterv, out, rising, places, MPI_BYTE, in, own, MPI_BYTE, 1, WORLD);
    THRICE(Allgather, Iallgather, out, 5, MPI_BYTE, in, 5, MPI_BYTE, WORLD);
    THRICE(Allgatherv, Iallgatherv, out, own, MPI_BYTE, in, rising, places, MPI_BYTE, WORLD);
    THRICE(Alltoall, Ialltoall, out, 5, MPI_BYTE, in, 5, MPI_BYTE, WORLD);
    THRICE(Alltoallv, Ialltoallv, out, rising, places, MPI_BYTE, in, owns, places, MPI_BYTE, WORLD);
    THRICE(Alltoallw, Ialltoallw, out, rising, places, types, in, owns, places, types, WORLD);
    int around[] = {rank, rank + 2};
    MPI_Aint addresses[] = {0, 8};
    THRICE(Neighbor_allgather, Ineighbor_allgather, out, 5, MPI_BYTE, in, 5, MPI_BYTE, line);
    THRICE(Neighbor_allgatherv, Ineighbor_allgatherv, out, own, MPI_BYTE, in, around, places, MPI_BYTE, line);
    THRICE(Neighbor_alltoall, Ineighbor_alltoall, out, 5, MPI_BYTE, in, 5, MPI_BYTE, line);
    THRICE(Neighbor_alltoallv, Ineighbor_alltoallv, out, around, places, MPI_BYTE, in, owns, places, MPI_BYTE, line);
    THRICE(Neighbor_alltoallw, Ineighbor_alltoallw, out, around, addresses, types, in, owns, addresses, types, line);
}

/* World rank 1 acts on world rank 0, through a window whose ranks are reversed. One step for each call. */
static void one_sided(void) {
    MPI_Comm reversed;
    MPI_Win window;
    MPI_Request request = MPI_REQUEST_NULL;
    void *base;
    MPI_Comm_split(WORLD, 0, -rank, &reversed);
    MPI_Win_allocate(4096, 1, MPI_INFO_NULL, reversed, &base, &window);
    MPI_Win_lock_all(0, window);
    for (int call = 0; call < 11; call++) {
        switch (rank == 1 ? call : -1) {
        case 0: MPI_Put(out, 64, MPI_BYTE, 1, 0, 64, MPI_BYTE, window); break;
        case 1: MPI_Get(in, 64, MPI_BYTE, 1, 0, 64, MPI_BYTE, window); break;
        case 2: MPI_Rput(out, 64, MPI_BYTE, 1, 0, 64, MPI_BYTE, window, &request); break;
        case 3: MPI_Rget(in, 64, MPI_BYTE, 1, 0, 64, MPI_BYTE, window, &request); break;
        case 4: MPI_Accumulate(out, 2, MPI_INT, 1, 0, 2, MPI_INT, MPI_SUM, window); break;
        case 5: MPI_Raccumulate(out, 2, MPI_INT, 1, 0, 2, MPI_INT, MPI_SUM, window, &request); break;
        case 6: MPI_Get_accumulate(out, 2, MPI_INT, in, 2, MPI_INT, 1, 0, 2, MPI_INT, MPI_SUM, window); break;
        case 7: MPI_Rget_accumulate(NULL, 0, MPI_INT, in, 2, MPI_INT, 1, 0, 2, MPI_INT, MPI_NO_OP, window, &request); break;
        case 8: MPI_Fetch_and_op(out, in, MPI_INT, 1, 0, MPI_SUM, window); break;
        case 9: MPI_Compare_and_swap(out, out + 4, in, MPI_INT, 1, 0, window); break;
        case 10: MPI_Put(out, 64, MPI_BYTE, MPI_PROC_NULL, 0, 64, MPI_BYTE, window); break;
        }
        MPI_Wait(&request, MPI_STATUS_IGNORE);
        MPI_Win_flush_all(window);
        rankscope_step();
    }
    MPI_Win_unlock_all(window);
    MPI_Win_free(&window);
}

static void files(void) {
    MPI_File file;
    MPI_Request request;
    MPI_File_open(WORLD, "data", MPI_MODE_CREATE | MPI_MODE_RDWR, MPI_INFO_NULL, &file);
    MPI_File_write_at_all(file, rank * 100, out, 25, MPI_INT, MPI_STATUS_IGNORE);
    MPI_File_iwrite_at(file, 200 + rank * 10, out, 10, MPI_BYTE, &request);
    MPI_Wait(&request, MPI_STATUS_IGNORE);
    MPI_File_sync(file);
    MPI_Barrier(WORLD);
    MPI_File_sync(file);
    MPI_File_read_at(file, 190, in, 1000, MPI_BYTE, MPI_STATUS_IGNORE);
    MPI_File_iread_at(file, 0, in, 7, MPI_BYTE, &request);
    MPI_Wait(&request, MPI_STATUS_IGNORE);
    MPI_File_close(&file);
}

int main(int argc, char **argv) {
    MPI_Init(&argc, &argv);
    find_place();
    CHECK(CASE(send_modes) || CASE(receive_forms) || CASE(exchanges) || CASE(collectives) || CASE(one_sided) || CASE(files));
    return MPI_Finalize();
}
