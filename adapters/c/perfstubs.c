/* librankscope-perfstubs, which makes PerfStubs use rankscope as its tool.
 *
 * PerfStubs turns itself on only if it finds the symbol ps_tool_initialize. That symbol therefore has a library of its
 * own, which `rankscope run` preloads only if PerfStubs is to be recorded. The other ps_tool_* functions are in
 * librankscope-preload and in the back end. */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <stdio.h>
#include <string.h>

/* Defined by librankscope-preload and by the back end. It starts the recording of PerfStubs' timers. */
void rankscope_perfstubs_v1(void) __attribute__((weak));

/* Starts rankscope's tool, and then any other tool that this definition hides. */
void ps_tool_initialize(void) {
    void (*next)(void);
    *(void **)&next = dlsym(RTLD_NEXT, "ps_tool_initialize");
    if (rankscope_perfstubs_v1) rankscope_perfstubs_v1();
    if (next) next();
}

static int (*next_puts)(const char *);

/* This cannot wait for the first call of puts: dlsym frees the text of dlerror, which that call may be printing. */
__attribute__((constructor)) static void find_next_puts(void) {
    *(void **)&next_puts = dlsym(RTLD_NEXT, "puts");
}

/* PerfStubs announces its tool on standard output. rankscope must not change the program's output, so the line is
 * dropped unless there is another tool, for which the program would have printed it anyway. */
int puts(const char *line) {
    if (!strcmp(line, "Found ps_tool_initialize(), registering tool") && !dlsym(RTLD_NEXT, "ps_tool_initialize")) return 1;
    if (next_puts) return next_puts(line);
    /* Another library's constructor is running before ours. */
    return fputs(line, stdout) == EOF ? EOF : putchar('\n');
}
