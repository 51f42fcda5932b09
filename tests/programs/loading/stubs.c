/* A library built "without MPI". It brings stubs under MPI's names, with constants of its own. */
void mpi_allreduce_(int *in, int *out, int *count, int *type, int *op, int *comm, int *error) {
    *out = *in * *count, *error = *type + *op + *comm - 52;
}

int MPI_Barrier(int comm) { return comm - 9; }

int solve(void) {
    int seven = 7, sum = 0, one = 1, type = 13, op = 30, world = 9, error;
    mpi_allreduce_(&seven, &sum, &one, &type, &op, &world, &error);
    return sum + error;
}

int synchronise(void) { return MPI_Barrier(9); }
