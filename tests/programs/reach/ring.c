/* Each rank sends 10 messages of 40 bytes to the next. The macros choose how those calls reach MPI.
 *
 *   COPIED_POINTER  through an address that is copied before MPI_Init
 *   DLSYM           through an address that dlsym finds in the MPI library itself
 *   OWN_WRAPPERS    through the program's own PMPI wrappers
 *   CONSTRUCTOR     with MPI_Init in the library's constructor, and MPI_Finalize in its destructor
 *   STARTED         with MPI started by the caller
 *   HOOKS           with the init hook
 */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>
#ifdef HOOKS
#include <rankscope.h>
#endif

#ifdef OWN_WRAPPERS
#include "wrappers.c"
#endif

#ifdef CONSTRUCTOR
__attribute__((constructor)) static void start(void) { MPI_Init(NULL, NULL); }
__attribute__((destructor)) static void end(void) { MPI_Finalize(); }
#endif

int run(void) {
#if defined COPIED_POINTER
    __typeof__(MPI_Isend) *volatile send = MPI_Isend;
#elif defined DLSYM
    Dl_info library;
    dladdr((void *)MPI_Comm_rank, &library);
    __typeof__(MPI_Isend) *send = dlsym(dlopen(library.dli_fname, RTLD_LAZY), "MPI_Isend");
#else
#define send MPI_Isend
#endif
#if !defined CONSTRUCTOR && !defined STARTED
    MPI_Init(NULL, NULL);
#endif
#ifdef HOOKS
    rankscope_init(MPI_COMM_WORLD);
#endif
    int rank, ranks, sum = 0;
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &ranks);
    for (int round = 0; round < 10; round++) {
        int out[10] = {rank + round}, in[10];
        MPI_Request requests[2];
        MPI_Status statuses[2];
        MPI_Irecv(in, 10, MPI_INT, (rank + ranks - 1) % ranks, 0, MPI_COMM_WORLD, &requests[0]);
        send(out, 10, MPI_INT, (rank + 1) % ranks, 0, MPI_COMM_WORLD, &requests[1]);
        MPI_Waitall(2, requests, statuses);
        sum += in[0];
    }
    if (rank == 0) printf("%d ranks, sum %d\n", ranks, sum);
    fflush(stdout);
#if !defined CONSTRUCTOR && !defined STARTED
    MPI_Finalize();
#endif
    return 0;
}
