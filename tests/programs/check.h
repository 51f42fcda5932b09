/* What the C test programs share. */
#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define WORLD MPI_COMM_WORLD
#define CHECK(condition) ((condition) ? (void)0 : (fprintf(stderr, "line %d: %s\n", __LINE__, #condition), exit(3)))
/* Runs the function of this name if the first argument asks for it next. It may name several, as in a+b. */
#define CASE(name) (take_word(&argv[1], #name) && (name(), !*argv[1]))

/* GCC takes MPICH's MPI_STATUSES_IGNORE for an array that is too short. */
#if defined(__GNUC__) && !defined(__clang__)
#pragma GCC diagnostic ignored "-Wstringop-overflow"
#endif

static int rank, ranks;

static inline int take_word(char **words, const char *word) {
    size_t length = strcspn(*words, "+");
    if (length != strlen(word) || strncmp(*words, word, length) != 0) return 0;
    *words += length + ((*words)[length] == '+');
    return 1;
}

static inline void find_place(void) {
    MPI_Comm_rank(WORLD, &rank);
    MPI_Comm_size(WORLD, &ranks);
}
