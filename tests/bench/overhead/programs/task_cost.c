/* Measures the time of the two hooks that begin and end a task, which is a named region of code, on one rank.
 * The task is identified once by a handle that was looked up beforehand, and once by its name. */
#include "bench.h"
#include <rankscope.h>

enum { ROUNDS = 2000 };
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

int main(int argc, char **argv) {
    double handle_ns = 0, name_ns = 0;
    MPI_Init(&argc, &argv);
    flux = rankscope_task_handle("update fluxes");
    for (double start = clock_ns(CLOCK_MONOTONIC); clock_ns(CLOCK_MONOTONIC) < start + 3e8;) {
        keep_fastest(&handle_ns, by_handle, ROUNDS);
        keep_fastest(&name_ns, by_name, ROUNDS);
    }
    figure("handle", handle_ns);
    figure("name", name_ns);
    return MPI_Finalize();
}
