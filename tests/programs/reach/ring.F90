! The ring of ring.c. BINDING is 77 for mpif.h, or 8 for mpi_f08. LARGE passes large counts, and STARTED leaves the
! start of MPI to the caller.
integer(c_int) function run() bind(c)
  use iso_c_binding, only: c_int
#if BINDING == 8
  use mpi_f08
  implicit none
  type(MPI_Request) :: requests(2)
  type(MPI_Status) :: statuses(2)
#else
  implicit none
  include 'mpif.h'
  integer :: requests(2), statuses(MPI_STATUS_SIZE, 2)
#endif
#ifdef LARGE
  integer(MPI_COUNT_KIND), parameter :: words = 10
#else
  integer, parameter :: words = 10
#endif
  integer :: rank, ranks, round, total, error
  integer, volatile :: sent(10), received(10)

#ifndef STARTED
  call MPI_Init(error)
#endif
  call MPI_Comm_rank(MPI_COMM_WORLD, rank, error)
  call MPI_Comm_size(MPI_COMM_WORLD, ranks, error)
  total = 0
  do round = 0, 9
    sent = rank + round
    call MPI_Irecv(received, words, MPI_INTEGER, mod(rank + ranks - 1, ranks), 0, MPI_COMM_WORLD, requests(1), error)
    call MPI_Isend(sent, words, MPI_INTEGER, mod(rank + 1, ranks), 0, MPI_COMM_WORLD, requests(2), error)
    call MPI_Waitall(2, requests, statuses, error)
    total = total + received(1)
  end do
  if (rank == 0) print '(i0, a, i0)', ranks, ' ranks, sum ', total
  flush (6)
#ifndef STARTED
  call MPI_Finalize(error)
#endif
  run = 0
end function
