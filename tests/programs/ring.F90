! The ring of ring.c. BINDING is 77 for mpif.h, 90 for `use mpi`, or 8 for mpi_f08.
program ring
#if BINDING == 8
  use mpi_f08
#define HANDLE(kind) type(kind)
#define IERROR
#else
#if BINDING == 90
  use mpi
#endif
#define HANDLE(kind) integer
#define IERROR , error
#endif
  implicit none
#if BINDING == 77
  include 'mpif.h'
#endif
  integer :: rank, ranks, next, previous, form, error, index, indices(2), all(3)
  integer, volatile :: token(1), got(8)
  integer(MPI_ADDRESS_KIND) :: address(1)
  HANDLE(MPI_Request) :: requests(2)
  HANDLE(MPI_Datatype) :: absolute
  HANDLE(MPI_File) :: file

  call MPI_Init(error)
  call MPI_Comm_rank(MPI_COMM_WORLD, rank IERROR)
  call MPI_Comm_size(MPI_COMM_WORLD, ranks IERROR)
  next = modulo(rank + 1, ranks)
  previous = modulo(rank - 1, ranks)
  token = rank + 1
  requests = MPI_REQUEST_NULL
  do form = 0, 2
    call MPI_Irecv(got, 8, MPI_INTEGER, MPI_ANY_SOURCE, form, MPI_COMM_WORLD, requests(2) IERROR)
    call MPI_Send(token, 1, MPI_INTEGER, next, form, MPI_COMM_WORLD IERROR)
    if (form == 0) call MPI_Waitall(2, requests, MPI_STATUSES_IGNORE IERROR)
    if (form == 1) call MPI_Waitany(2, requests, index, MPI_STATUS_IGNORE IERROR)
    if (form == 2) call MPI_Waitsome(2, requests, index, indices, MPI_STATUSES_IGNORE IERROR)
    token = token + got(1)
  end do

  call MPI_Get_address(token, address(1) IERROR)
  call MPI_Type_create_hindexed(1, [1], address, MPI_INTEGER, absolute IERROR)
  call MPI_Type_commit(absolute IERROR)
  do form = 1, 2
    call MPI_Sendrecv(MPI_BOTTOM, 1, absolute, next, 3, got, 8, MPI_INTEGER, previous, 3, MPI_COMM_WORLD, &
                      MPI_STATUS_IGNORE IERROR)
    token = token + got(1)
  end do

  all = token(1)
  call MPI_Alltoall(MPI_IN_PLACE, 0, MPI_DATATYPE_NULL, all, 1, MPI_INTEGER, MPI_COMM_WORLD IERROR)
  call MPI_Allreduce(MPI_IN_PLACE, token, 1, MPI_INTEGER, MPI_SUM, MPI_COMM_WORLD IERROR)
  if (rank == 0) print '(i0, 3(1x, i0))', all, token

  ! The name's length is a hidden argument, which must pass through the wrapper.
  call MPI_File_open(MPI_COMM_WORLD, 'named in Fortran', MPI_MODE_CREATE + MPI_MODE_WRONLY, MPI_INFO_NULL, file IERROR)
  call MPI_File_close(file IERROR)
  call MPI_Finalize(error)
end program
