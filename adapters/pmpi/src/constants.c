/* Turns the macros of mpi.h that rsmpi does not export into constants, which constants.rs declares to Rust. */
#include <mpi.h>

void *const RANKSCOPE_IN_PLACE = MPI_IN_PLACE;
const int RANKSCOPE_ROOT = MPI_ROOT;
const int RANKSCOPE_ERR_IN_STATUS = MPI_ERR_IN_STATUS;
const MPI_Op RANKSCOPE_NO_OP = MPI_NO_OP;
const MPI_Datatype RANKSCOPE_BYTE = MPI_BYTE;
/* datatype.rs caches the sizes of these. If two have the same hash the later one wins, so the most used come last. */
const MPI_Datatype RANKSCOPE_COMMON_TYPES[16] = {
    MPI_DOUBLE_COMPLEX, MPI_INT64_T, MPI_REAL,     MPI_INTEGER, MPI_DOUBLE_PRECISION, MPI_PACKED, MPI_UINT8_T, MPI_UINT64_T,
    MPI_LONG_LONG,      MPI_LONG,  MPI_UNSIGNED, MPI_INT,     MPI_FLOAT,            MPI_CHAR,   MPI_BYTE,    MPI_DOUBLE};

#ifdef OPEN_MPI
/* The build script preprocesses this file to find the prototypes, and this header has those of the MPIX_ functions. */
#include <mpi-ext.h>

#define TEXT(macro) #macro
#define VERSION(major, minor, release) TEXT(major) "." TEXT(minor) "." TEXT(release)

const char *const RANKSCOPE_HEADER_VERSION =
    "Open MPI v" VERSION(OMPI_MAJOR_VERSION, OMPI_MINOR_VERSION, OMPI_RELEASE_VERSION);
#elif defined(MPICH_VERSION)
const char *const RANKSCOPE_HEADER_VERSION = "MPICH Version " MPICH_VERSION;
#else
const char *const RANKSCOPE_HEADER_VERSION = "the standard's mpi.h";
#endif
