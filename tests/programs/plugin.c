/* A library whose constructor runs the process's first parallel region, while the loader holds its lock. */
#include <rankscope.h>

static void prepare(void) {
    rankscope_task_begin("prepare");
    rankscope_task_end("prepare");
}

__attribute__((constructor)) static void on_load(void) {
#pragma omp parallel num_threads(2)
    prepare();
}
