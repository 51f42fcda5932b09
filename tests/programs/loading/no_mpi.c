/* A program without MPI, which does what the preloaded library's own symbols and destructor could upset. */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <link.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

static pthread_barrier_t turn;

/* Holds the lock on the loader's list while the main thread forks. */
static int pause_in_loader(struct dl_phdr_info *object, size_t size, void *unused) {
    (void)object, (void)size, (void)unused;
    pthread_barrier_wait(&turn), pthread_barrier_wait(&turn);
    return 1;
}

static void *walk(void *unused) { return dl_iterate_phdr(pause_in_loader, unused), unused; }

int main(void) {
    if (!dlopen("no-such-library.so", RTLD_NOW)) puts(dlerror());
    fflush(stdout);

    pthread_t walker;
    pthread_barrier_init(&turn, NULL, 2);
    pthread_create(&walker, NULL, walk, NULL);
    pthread_barrier_wait(&turn);
    if (fork() == 0) exit(0);
    pthread_barrier_wait(&turn);
    int status;
    wait(&status);
    printf("the child ended with %d\n", status);
    return 0;
}
