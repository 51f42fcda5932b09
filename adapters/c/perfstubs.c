/* librankscope-perfstubs. PerfStubs takes a tool only if it finds this symbol, and then says so on the program's
   standard output, so the symbol is kept out of librankscope. */
#define _GNU_SOURCE
#include <dlfcn.h>

void rankscope_perfstubs_v1(void) __attribute__((weak));

void ps_tool_initialize(void) {
    void (*next)(void);
    *(void **)&next = dlsym(RTLD_NEXT, "ps_tool_initialize");
    if (rankscope_perfstubs_v1) rankscope_perfstubs_v1();
    if (next) next();
}
