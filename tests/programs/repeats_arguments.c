/* Copies its arguments into metadata and names, as codes and frameworks that record their provenance do. */
#include <dlfcn.h>
#include <mpi.h>
#include <rankscope.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

int main(int argc, char **argv) {
    static char line[4096];
    char text[256];
    for (int i = 0; i < argc; i++) snprintf(line + strlen(line), sizeof line - strlen(line), "%s ", argv[i]);
    /* Kokkos finds its tool in this way. */
    void (*declare_metadata)(const char *key, const char *value);
    *(void **)&declare_metadata = dlsym(dlopen(getenv("KOKKOS_TOOLS_LIBS"), RTLD_NOW), "kokkosp_declare_metadata");
    if (!declare_metadata) return 1;
    declare_metadata("before MPI", line);
    MPI_Init(&argc, &argv);
    declare_metadata("command line", line);
    rankscope_metadata("db.password", "hush-from-a-file");
    for (int i = 1; i < argc; i++) {
        snprintf(text, sizeof text, "argv[%d]", i);
        rankscope_metadata(text, argv[i]);
        snprintf(text, sizeof text, "read %s", argv[i]);
        rankscope_task_begin(text);
        rankscope_metric(text, i, "");
        MPI_Barrier(MPI_COMM_WORLD);
        rankscope_task_end(text);
        rankscope_step();
    }
    return MPI_Finalize();
}
