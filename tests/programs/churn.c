/* A million steps in which patches move and change their ids, and communicators come and go. After each
 * quarter, every rank prints its resident memory in KiB, and waits for a file with the quarter's number. */
#include "check.h"
#include <rankscope.h>
#include <unistd.h>

enum { STEPS = 1000000, PATCHES = 4 };

static long resident_kib(void) {
    long pages = 0;
    FILE *file = fopen("/proc/self/statm", "r");
    CHECK(file && fscanf(file, "%*d %ld", &pages) == 1);
    fclose(file);
    return pages * (sysconf(_SC_PAGESIZE) / 1024);
}

static void use_a_communicator(int round) {
    MPI_Comm comm;
    MPI_Request request;
    MPI_Comm_split(WORLD, round % 3 ? 0 : rank, round % 2 ? rank : -rank, &comm);
    MPI_Ibarrier(comm, &request);
    MPI_Wait(&request, MPI_STATUS_IGNORE);
    MPI_Comm_free(&comm);
}

int main(int argc, char **argv) {
    rankscope_patch patches[PATCHES];
    MPI_Init(&argc, &argv);
    find_place();
    for (int step = 0; step < STEPS;) {
        if (step % 10 == 0) {
            for (int at = 0; at < PATCHES; at++) {
                double left = at + step * 1e-6;
                uint64_t id = ((uint64_t)step / 20 * ranks + rank) * PATCHES + at;
                patches[at] = (rankscope_patch){id, 64, 0, 2, {left, rank}, {left + 1, rank + 1}};
            }
            rankscope_set_patches(patches, PATCHES);
        }
        if (step % 500 == 0) use_a_communicator(step / 500);
        rankscope_patch_task_begin(patches[step % PATCHES].id, "work");
        rankscope_task_end("work");
        rankscope_step();
        if (++step % (STEPS / 4) == 0) {
            char quarter[] = {'0' + step / (STEPS / 4), 0};
            printf("%s %d %ld\n", quarter, rank, resident_kib());
            fflush(stdout);
            for (int flag; access(quarter, F_OK) != 0; usleep(5000)) {
                MPI_Iprobe(MPI_ANY_SOURCE, 0, WORLD, &flag, MPI_STATUS_IGNORE);
            }
        }
    }
    return MPI_Finalize();
}
