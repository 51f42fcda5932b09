/* Measures what the sampler's interrupts and the wrappers of file I/O cost a thread.
 *
 * interrupted: the share of the time, in percent, that a spinning thread loses to its perf events. Those are on in every
 *              second block of time. A loss is a gap of 1 to 200 us; longer gaps are other threads, which are counted by
 *              their CPU time. The stack is deep, so each sample copies all it can.
 * fwrite, fprintf, write: the time of one small call, in ns. */
#include "bench.h"
#include <fcntl.h>
#include <string.h>
#include <sys/prctl.h>
#include <unistd.h>

enum { CALLS = 2000 };
static FILE *stream;
static int descriptor;

static NOINLINE double interrupted_percent(void) {
    char deep[1 << 16];
    memset(deep, 1, sizeof deep);
    __asm__ volatile("" : : "r"(deep) : "memory");
    double lost_ns[2] = {0}, block_ns = 25e6, blocks = 160;
    for (int block = 0; block < blocks; block++) {
        prctl(block % 2 ? PR_TASK_PERF_EVENTS_ENABLE : PR_TASK_PERF_EVENTS_DISABLE);
        double start = clock_ns(CLOCK_MONOTONIC), last = start;
        for (double now; (now = clock_ns(CLOCK_MONOTONIC)) < start + block_ns; last = now)
            if (now - last > 1e3 && now - last < 200e3) lost_ns[block % 2] += now - last;
    }
    return 100 * (lost_ns[1] - lost_ns[0]) / (block_ns * blocks / 2);
}

static void fwrites(void) {
    for (int call = 0; call < CALLS; call++) fwrite(&call, sizeof call, 1, stream);
}

static void fprintfs(void) {
    for (int call = 0; call < CALLS; call++) fprintf(stream, "%d\n", call);
}

static void writes(void) {
    for (int call = 0; call < CALLS; call++)
        if (write(descriptor, &call, sizeof call) < 0) exit(1);
}

int main(int argc, char **argv) {
    double fastest_ns[3] = {0};
    MPI_Init(&argc, &argv);
    figure("interrupted", interrupted_percent());
    stream = fopen("/dev/null", "w"), descriptor = open("/dev/null", O_WRONLY);
    for (int batch = 0; batch < 450; batch++)
        keep_fastest(&fastest_ns[batch % 3], (void (*[])(void)){fwrites, fprintfs, writes}[batch % 3], CALLS);
    figure("fwrite", fastest_ns[0]), figure("fprintf", fastest_ns[1]), figure("write", fastest_ns[2]);
    return MPI_Finalize();
}
