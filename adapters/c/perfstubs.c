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

/* PerfStubs announces a tool on standard output. The program prints that line only if it has another tool. */
int puts(const char *line) {
    static int (*next)(const char *);
    if (!strcmp(line, "Found ps_tool_initialize(), registering tool") && !dlsym(RTLD_NEXT, "ps_tool_initialize")) return 1;
    if (!next) *(void **)&next = dlsym(RTLD_NEXT, "puts");
    return next(line);
}
