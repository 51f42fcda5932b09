/* A program that knows nothing of MPI. It exits with the status in its first argument. */
#include <stdlib.h>

int run(void);

int main(int argc, char **argv) { return run() + (argc > 1 ? atoi(argv[1]) : 0); }
