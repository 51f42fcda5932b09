/* host MODE PLUGIN: loads a plug-in, calls its `run`, and unloads it. With -DWITH_MPI it starts MPI first. */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <stdio.h>
#include <string.h>
#ifdef WITH_MPI
#include <mpi.h>
#endif

int main(int argc, char **argv) {
#ifdef WITH_MPI
    MPI_Init(&argc, &argv);
#endif
    if (argc != 3) return 2;
    int flags = strcmp(argv[1], "deep") == 0 ? RTLD_LAZY | RTLD_DEEPBIND : RTLD_NOW | RTLD_LOCAL;
    void *plugin = strcmp(argv[1], "namespace") == 0 ? dlmopen(LM_ID_NEWLM, argv[2], flags) : dlopen(argv[2], flags);
    if (!plugin) return fprintf(stderr, "%s\n", dlerror()), 1;
    int status = ((int (*)(void))dlsym(plugin, "run"))();
    if (strcmp(argv[1], "close") == 0) dlclose(plugin);
#ifdef WITH_MPI
    MPI_Finalize();
#endif
    return status;
}
