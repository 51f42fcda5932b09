/* Preloaded, it makes the creation of a folder called `hung`, which is our first use of it, wait for ever. */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

int mkdir(const char *path, mode_t mode) {
    while (strstr(path, "/hung")) pause();
    return ((__typeof__(mkdir) *)dlsym(RTLD_NEXT, "mkdir"))(path, mode);
}
