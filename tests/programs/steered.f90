! As steered.c, with variables of the default kinds.
program steered
  use mpi
  use rankscope
  implicit none
  integer :: step = 0, count = 3, error
  real :: rate = 0.5
  logical :: loud = .false.

  call MPI_Init(error)
  call rankscope_init(MPI_COMM_WORLD)
  do
    step = step + 1
    call rankscope_step()
    call rankscope_steer()
    call rankscope_steer_integer('count', count, -5, 100)
    call rankscope_steer_real('heating rate', rate, 0, 2.0)
    call rankscope_steer_flag('loud', loud)
    if (rankscope_steer_command('show')) then
      print '(a, i0, a, i0, f5.2, i2)', 'step ', step, ': ', count, rate, merge(1, 0, loud)
    end if
    if (rankscope_steer_command('stop')) exit
  end do
  call MPI_Finalize(error)
end program
