/* Preloaded, it leaves MPI with no keys for attributes. */
#include <mpi.h>

int PMPI_Comm_create_keyval(MPI_Comm_copy_attr_function *copy, MPI_Comm_delete_attr_function *drop, int *key, void *state) {
    (void)copy, (void)drop, (void)key, (void)state;
    return MPI_ERR_OTHER;
}
