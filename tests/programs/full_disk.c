/* Preloaded, it fills the disk under the folder `out` once ROOM bytes have gone to a file there. */
#define _GNU_SOURCE
#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

ssize_t write(int file, const void *bytes, size_t count) {
    char link[32], path[4096] = "";
    sprintf(link, "/proc/self/fd/%d", file);
    if (readlink(link, path, sizeof path - 1) > 0 && strstr(path, "/out/")) {
        long room = atol(getenv("ROOM")) - lseek(file, 0, SEEK_CUR);
        if (room <= 0) return errno = ENOSPC, -1;
        if (count > (size_t)room) count = room;
    }
    return syscall(SYS_write, file, bytes, count);
}
