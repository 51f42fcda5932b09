/* Says which MPI functions it finds, by weak symbols and by dlsym. */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <stdio.h>

extern int MPI_Init(int *, char ***) __attribute__((weak));
extern int MPI_Send_c() __attribute__((weak)), MPI_Buffer_flush() __attribute__((weak));
extern int MPI_Finalize(void) __attribute__((weak));

int main(void) {
    if (MPI_Init) MPI_Init(NULL, NULL);
    printf("%d %d %d", !!MPI_Init, !!MPI_Send_c, !!MPI_Buffer_flush);
    const char *names[] = {"MPI_Init", "MPI_Send_c", "MPI_Buffer_flush", "mpi_send_"};
    for (int i = 0; i < 4; i++) printf(" %d", !!dlsym(RTLD_DEFAULT, names[i]));
    puts("");
    return MPI_Finalize ? MPI_Finalize() : 0;
}
