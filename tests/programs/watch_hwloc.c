/* Preloaded to log who asks hwloc for a discovery, and which displays and GPU runtimes hwloc then asks for.
   It stands in for those, so none is reached. */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <stdio.h>

static const char *client = "nobody";

static void note(const char *event) {
    FILE *log = fopen("hwloc.log", "a");
    fprintf(log, "%s %s\n", event, client);
    fclose(log);
}

int hwloc_topology_load(void *topology) {
    Dl_info caller;
    dladdr(__builtin_return_address(0), &caller);
    client = caller.dli_fname;
    note("load");
    int (*load)(void *) = (int (*)(void *))dlsym(dlopen("libhwloc.so.15", RTLD_NOW), "hwloc_topology_load");
    int result = load(topology);
    client = "nobody";
    return result;
}

void *XOpenDisplay(const char *name) {
    (void)name;
    note("display");
    return NULL;
}

int clGetPlatformIDs(unsigned room, void *platforms, unsigned *count) {
    (void)room, (void)platforms, (void)count;
    note("opencl");
    return -1;
}
