! A pulse that runs along a string with fixed ends. This example shows rankscope's Fortran hooks.
!
! Each rank owns some segments of the string, and declares each to rankscope as a patch, whose time and metrics are
! recorded separately. A task is a named region of code, between a begin and an end hook.
!
!     mpif90 wave.f90 -o wave $(pkg-config --cflags --libs rankscope)
!     mpirun -n 4 ./wave [STEPS]
program wave
  use, intrinsic :: iso_fortran_env, only: real64
  use mpi_f08
  use rankscope
  implicit none

  integer, parameter :: segments = 16, length = 2000, points = segments * length
  real(real64), parameter :: courant = 0.9_real64, dx = 1.0_real64 / points
  real(real64), allocatable :: height(:), speed(:)
  real(real64) :: energy, own
  integer :: steps, step, rank, ranks, left, right, first, last, low, high, segment, i
  character(20) :: argument

  call MPI_Init()
  call rankscope_init(MPI_COMM_WORLD)
  call MPI_Comm_rank(MPI_COMM_WORLD, rank)
  call MPI_Comm_size(MPI_COMM_WORLD, ranks)
  steps = 5000
  if (command_argument_count() > 0) then
    call get_command_argument(1, argument)
    read (argument, *) steps
  end if

  left = merge(rank - 1, MPI_PROC_NULL, rank > 0)
  right = merge(rank + 1, MPI_PROC_NULL, rank < ranks - 1)
  ! This rank owns the segments first to last, which are the points low to high.
  first = segments * rank / ranks
  last = segments * (rank + 1) / ranks - 1
  low = first * length + 1
  high = (last + 1) * length
  ! height has a ghost point at each end, for a copy of the neighbour's nearest point.
  allocate (height(low - 1:high + 1), speed(low:high), source=0.0_real64)
  height(low:high) = [(max(0.0_real64, 1 - ((i * dx - 0.25_real64) / 0.05_real64)**2)**4, i=low, high)]

  call rankscope_set_patches([(rankscope_patch(segment, [segment * length * dx], [(segment + 1) * length * dx], length), &
                               segment=first, last)])
  call rankscope_metadata('equation', 'wave')

  energy = 0
  do step = 1, steps
    call rankscope_task_begin('halo')
    call MPI_Sendrecv(height(high), 1, MPI_REAL8, right, 0, height(low - 1), 1, MPI_REAL8, left, 0, &
                      MPI_COMM_WORLD, MPI_STATUS_IGNORE)
    call MPI_Sendrecv(height(low), 1, MPI_REAL8, left, 0, height(high + 1), 1, MPI_REAL8, right, 0, &
                      MPI_COMM_WORLD, MPI_STATUS_IGNORE)
    call rankscope_task_end('halo')

    energy = 0
    do segment = first, last
      call rankscope_patch_task_begin(segment, 'accelerate')
      own = 0
      do i = segment * length + 1, (segment + 1) * length
        speed(i) = speed(i) + courant**2 * (height(i - 1) - 2 * height(i) + height(i + 1))
        own = own + speed(i)**2 / 2
      end do
      call rankscope_task_end('accelerate')
      call rankscope_patch_metric(segment, 'kinetic energy', own, '')
      energy = energy + own
    end do

    call rankscope_task_begin('move')
    height(low:high) = height(low:high) + speed
    call rankscope_task_end('move')
    call rankscope_step_at(step, step * courant * dx)
  end do

  call MPI_Allreduce(MPI_IN_PLACE, energy, 1, MPI_REAL8, MPI_SUM, MPI_COMM_WORLD)
  if (rank == 0) print '(a, es12.5)', 'kinetic energy', energy
  call rankscope_finalize()
  call MPI_Finalize()
end program
