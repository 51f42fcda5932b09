/* Stands for a tool that the user has asked for. It says at the end which interfaces reached it. */
#include <stdint.h>
#include <stdio.h>

static int kernels, timers, functions, regions, own_timer;

void kokkosp_begin_parallel_for(const char *name, uint32_t device, uint64_t *kernel) {
    kernels += name != NULL, *kernel = device;
}

void ps_tool_initialize(void) {}
void *ps_tool_timer_create(const char *name) { return name ? &own_timer : NULL; }
void ps_tool_timer_start(void *timer) { timers += timer == &own_timer; }

void __cyg_profile_func_enter(void *function, void *site) { functions += function != site; }

static int start_openmp(void) { return regions = 1; }
static void end_openmp(void) {}
void *ompt_start_tool(void) {
    static struct { int (*start)(void); void (*end)(void); uint64_t data; } tool = {start_openmp, end_openmp, 0};
    return &tool;
}

__attribute__((destructor)) static void tell(void) {
    if (kernels) fputs("the other tool saw Kokkos\n", stderr);
    if (timers) fputs("the other tool saw PerfStubs\n", stderr);
    if (functions) fputs("the other tool saw functions\n", stderr);
    if (regions) fputs("the other tool saw OpenMP\n", stderr);
}
