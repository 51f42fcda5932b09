! As every_hook in hooks.c, with an integer communicator and numbers of several kinds.
program every_hook
  use, intrinsic :: iso_fortran_env, only: int64
  use mpi
  use rankscope
  implicit none
  integer :: rank, step, error, outer
  character(20) :: padded = 'inner'

  call MPI_Init(error)
  call MPI_Comm_rank(MPI_COMM_WORLD, rank, error)
  call rankscope_set_option('output', 'out')
  call rankscope_init(MPI_COMM_WORLD)
  call rankscope_set_patches([rankscope_patch(rank, [real(rank), 0.0], [rank + 1.0, 1.0], 10_int64, level=1)])
  call rankscope_metadata('case', 'every hook')
  outer = rankscope_task_handle('outer   ')
  do step = 0, 3
    if (step < 2) call rankscope_patch_task_begin(rank, 'outer')
    if (step >= 2) call rankscope_patch_handle_begin(rank, outer)
    if (step < 3) call rankscope_task_begin(padded)
    if (step == 3) call rankscope_handle_begin(rankscope_task_handle(padded))
    call rankscope_task_end('inner')
    call rankscope_handle_end(outer)
    call rankscope_duration('kernel', 0.25)
    call rankscope_patch_duration(int(rank, int64), 'kernel', 0.5d0)
    call rankscope_metric('energy', step, 'J')
    call rankscope_patch_metric(rank, 'density', 2.5, 'kg/m³')
    call MPI_Barrier(MPI_COMM_WORLD, error)
    if (step < 2) call rankscope_step_at(100 + step, step / 2.0)
    if (step == 2) call rankscope_step_at(102_int64)
    if (step == 3) call rankscope_step()
    if (step == 1) call rankscope_snapshot('second')
  end do
  call rankscope_finalize()
  call MPI_Finalize(error)
end program
