/* Touches 10,000 new pages on each of three threads: the main one, one from before MPI_Init, and a later one. */
#include <pthread.h>
#include <sys/mman.h>
#include <unistd.h>

#include "check.h"

static pthread_barrier_t started;

static void *touch(void *barrier) {
    if (barrier) pthread_barrier_wait(barrier);
    size_t page = sysconf(_SC_PAGESIZE), size = 10000 * page;
    char *memory = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    CHECK(memory != MAP_FAILED);
    madvise(memory, size, MADV_NOHUGEPAGE);
    for (size_t at = 0; at < size; at += page) memory[at] = 1;
    munmap(memory, size);
    return NULL;
}

int main(int argc, char **argv) {
    int provided;
    pthread_t early, late;
    pthread_barrier_init(&started, NULL, 2);
    pthread_create(&early, NULL, touch, &started);
    MPI_Init_thread(&argc, &argv, MPI_THREAD_FUNNELED, &provided);
    pthread_create(&late, NULL, touch, NULL);
    touch(&started);
    pthread_join(early, NULL);
    pthread_join(late, NULL);
    MPI_Finalize();
}
