/* Measures the time of the two hooks that begin and end a task, which is a named region of code, on one rank.
 * The task is identified once by a handle that was looked up beforehand, once by its name, and once
 * by its handle on each of 1,000 patches in turn. */
#include "bench.h"
#include <rankscope.h>

enum { ROUNDS = 2000, PATCHES = 1000 };
static uint32_t flux;

static NOINLINE void by_handle(void) {
    uint32_t handle = flux;
    for (int round = 0; round < ROUNDS; round++) {
        rankscope_handle_begin(handle);
        rankscope_handle_end(handle);
    }
}

static NOINLINE void by_name(void) {
    for (int round = 0; round < ROUNDS; round++) {
        rankscope_task_begin("update fluxes");
        rankscope_task_end("update fluxes");
    }
}

static NOINLINE void on_patches(void) {
    uint32_t handle = flux;
    for (int round = 0; round < ROUNDS / PATCHES; round++)
        for (int patch = 0; patch < PATCHES; patch++) {
            rankscope_patch_handle_begin(patch, handle);
            rankscope_handle_end(handle);
        }
}

int main(int argc, char **argv) {
    double handle_ns = 0, name_ns = 0, patch_ns = 0;
    static rankscope_patch patches[PATCHES];
    MPI_Init(&argc, &argv);
    flux = rankscope_task_handle("update fluxes");
    for (int at = 0; at < PATCHES; at++)
        patches[at] = (rankscope_patch){.id = at, .cells = 1, .dimensions = 1, .lower = {at}, .upper = {at + 1}};
    rankscope_set_patches(patches, PATCHES);
    for (double start = clock_ns(CLOCK_MONOTONIC); clock_ns(CLOCK_MONOTONIC) < start + 3e8;) {
        keep_fastest(&handle_ns, by_handle, ROUNDS);
        keep_fastest(&name_ns, by_name, ROUNDS);
        keep_fastest(&patch_ns, on_patches, ROUNDS);
    }
    figure("handle", handle_ns);
    figure("name", name_ns);
    figure("patch", patch_ns);
    figure("clocks", two_clocks_ns());
    return MPI_Finalize();
}
