/* The time of a task's begin and end together, on one rank. */
#include "bench.h"
#include <rankscope.h>

enum { ROUNDS = 2000 };
static uint32_t flux;

static APART void by_handle(void) {
    uint32_t handle = flux;
    for (int round = 0; round < ROUNDS; round++) {
        rankscope_handle_begin(handle);
        rankscope_handle_end(handle);
    }
}

static APART void by_name(void) {
    for (int round = 0; round < ROUNDS; round++) {
        rankscope_task_begin("update fluxes");
        rankscope_task_end("update fluxes");
    }
}

int main(int argc, char **argv) {
    double handle_ns = 0, name_ns = 0;
    MPI_Init(&argc, &argv);
    flux = rankscope_task_handle("update fluxes");
    for (double start = ns_by(CLOCK_MONOTONIC); ns_by(CLOCK_MONOTONIC) < start + 3e8;) {
        keep_least(&handle_ns, by_handle, ROUNDS);
        keep_least(&name_ns, by_name, ROUNDS);
    }
    figure("handle", handle_ns);
    figure("name", name_ns);
    return MPI_Finalize();
}
