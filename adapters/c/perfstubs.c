/* librankscope-perfstubs. PerfStubs takes a tool only if it finds ps_tool_initialize, so that symbol has a library
   of its own, which `rankscope run` preloads only if PerfStubs is wanted. */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <stdio.h>
#include <string.h>

void rankscope_perfstubs_v1(void) __attribute__((weak));

void ps_tool_initialize(void) {
    void (*next)(void);
    *(void **)&next = dlsym(RTLD_NEXT, "ps_tool_initialize");
    if (rankscope_perfstubs_v1) rankscope_perfstubs_v1();
    if (next) next();
}

static int (*next_puts)(const char *);

/* Not left to the first puts: dlsym frees the text of dlerror, which that call may be printing. */
__attribute__((constructor)) static void find_next_puts(void) {
    *(void **)&next_puts = dlsym(RTLD_NEXT, "puts");
}

/* PerfStubs announces a tool on standard output. The program prints that line only if it has another tool. */
int puts(const char *line) {
    if (!strcmp(line, "Found ps_tool_initialize(), registering tool") && !dlsym(RTLD_NEXT, "ps_tool_initialize")) return 1;
    if (next_puts) return next_puts(line);
    /* Another library's constructor is running before ours. */
    return fputs(line, stdout) == EOF ? EOF : putchar('\n');
}
