/* Preloaded on a simulated node, so that it has a host name of its own without any privilege. */
#define _GNU_SOURCE
#include <stdio.h>
#include <stdlib.h>
#include <sys/syscall.h>
#include <sys/utsname.h>
#include <unistd.h>

int gethostname(char *name, size_t length) {
    snprintf(name, length, "%s", getenv("SIMULATED_HOST"));
    return 0;
}

int uname(struct utsname *names) {
    long result = syscall(SYS_uname, names);
    gethostname(names->nodename, sizeof names->nodename);
    return (int)result;
}
