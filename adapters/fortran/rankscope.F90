! The rankscope hooks for Fortran. They mirror rankscope.h, which describes each one.
!
! Compiled modules fit one compiler only, so compile this file along with your program. With
! -DRANKSCOPE_OFF the hooks do nothing and need no library. With -DRANKSCOPE_NO_MPI_F08 it compiles
! against an MPI that has no mpi_f08 module.
!
! Numbers may be of any usual integer or real kind. Trailing blanks of names are dropped.
module rankscope
  use, intrinsic :: iso_c_binding
#ifndef RANKSCOPE_NO_MPI_F08
  use mpi_f08, only: MPI_Comm
#endif
  implicit none
  private

  public :: rankscope_set_option, rankscope_init, rankscope_finalize
  public :: rankscope_step, rankscope_step_at
  public :: rankscope_task_begin, rankscope_patch_task_begin, rankscope_task_end
  public :: rankscope_task_handle, rankscope_handle_begin, rankscope_patch_handle_begin, rankscope_handle_end
  public :: rankscope_duration, rankscope_patch_duration
  public :: rankscope_patch, rankscope_set_patches
  public :: rankscope_metric, rankscope_patch_metric, rankscope_metadata, rankscope_snapshot
  public :: rankscope_steer, rankscope_steer_integer, rankscope_steer_real, rankscope_steer_flag
  public :: rankscope_steer_command

#ifdef RANKSCOPE_OFF
  logical, parameter :: on = .false.
#else
  logical, parameter :: on = .true.
#endif

  type, bind(c) :: rankscope_patch
    private
    integer(c_int64_t) :: id = 0, cells = 0
    integer(c_int32_t) :: level = 0, dimensions = 0
    real(c_double) :: lower(3) = 0, upper(3) = 0
  end type

  ! rankscope_patch(id, lower, upper, cells [, level]), with one to three coordinates in each corner.
  interface rankscope_patch
    module procedure patch_of_doubles, patch_of_floats
  end interface

  interface rankscope_init
    module procedure init_with_integer
#ifndef RANKSCOPE_NO_MPI_F08
    module procedure init_with_f08
#endif
  end interface

  interface rankscope_steer_integer
    module procedure steer_int32, steer_int64
  end interface

  interface rankscope_steer_real
    module procedure steer_float, steer_double
  end interface

  interface
    subroutine c_set_option(name, value) bind(c, name='rankscope_set_option')
      import
      character(kind=c_char), intent(in) :: name(*), value(*)
    end subroutine
    subroutine c_init(comm) bind(c, name='rankscope_init_f')
      import
      integer(c_int), value :: comm
    end subroutine
    subroutine c_finalize() bind(c, name='rankscope_finalize')
    end subroutine
    subroutine c_step() bind(c, name='rankscope_step')
    end subroutine
    subroutine c_step_at(number, time) bind(c, name='rankscope_step_at')
      import
      integer(c_int64_t), value :: number
      real(c_double), value :: time
    end subroutine
    subroutine c_task_begin(patch, name) bind(c, name='rankscope_patch_task_begin')
      import
      integer(c_int64_t), value :: patch
      character(kind=c_char), intent(in) :: name(*)
    end subroutine
    subroutine c_task_end(name) bind(c, name='rankscope_task_end')
      import
      character(kind=c_char), intent(in) :: name(*)
    end subroutine
    integer(c_int32_t) function c_task_handle(name) bind(c, name='rankscope_task_handle')
      import
      character(kind=c_char), intent(in) :: name(*)
    end function
    subroutine c_handle_begin(patch, handle) bind(c, name='rankscope_patch_handle_begin')
      import
      integer(c_int64_t), value :: patch
      integer(c_int32_t), value :: handle
    end subroutine
    subroutine c_handle_end(handle) bind(c, name='rankscope_handle_end')
      import
      integer(c_int32_t), value :: handle
    end subroutine
    subroutine c_duration(patch, name, seconds) bind(c, name='rankscope_patch_duration')
      import
      integer(c_int64_t), value :: patch
      character(kind=c_char), intent(in) :: name(*)
      real(c_double), value :: seconds
    end subroutine
    subroutine c_set_patches(patches, count) bind(c, name='rankscope_set_patches')
      import
      type(rankscope_patch), intent(in) :: patches(*)
      integer(c_size_t), value :: count
    end subroutine
    subroutine c_metric(patch, name, value, unit) bind(c, name='rankscope_patch_metric')
      import
      integer(c_int64_t), value :: patch
      character(kind=c_char), intent(in) :: name(*), unit(*)
      real(c_double), value :: value
    end subroutine
    subroutine c_metadata(key, value) bind(c, name='rankscope_metadata')
      import
      character(kind=c_char), intent(in) :: key(*), value(*)
    end subroutine
    subroutine c_snapshot(name) bind(c, name='rankscope_snapshot')
      import
      character(kind=c_char), intent(in) :: name(*)
    end subroutine
    subroutine c_steer() bind(c, name='rankscope_steer')
    end subroutine
    subroutine c_steer_integer(name, value, least, most) bind(c, name='rankscope_steer_integer')
      import
      character(kind=c_char), intent(in) :: name(*)
      integer(c_int64_t), intent(inout) :: value
      integer(c_int64_t), value :: least, most
    end subroutine
    subroutine c_steer_real(name, value, least, most) bind(c, name='rankscope_steer_real')
      import
      character(kind=c_char), intent(in) :: name(*)
      real(c_double), intent(inout) :: value
      real(c_double), value :: least, most
    end subroutine
    subroutine c_steer_flag(name, value) bind(c, name='rankscope_steer_flag')
      import
      character(kind=c_char), intent(in) :: name(*)
      integer(c_int), intent(inout) :: value
    end subroutine
    integer(c_int) function c_steer_command(name) bind(c, name='rankscope_steer_command')
      import
      character(kind=c_char), intent(in) :: name(*)
    end function
  end interface

  integer(c_int64_t), parameter :: no_patch = -1

contains

  pure function text(name)
    character(*), intent(in) :: name
    character(len_trim(name) + 1, c_char) :: text
    text = trim(name) // c_null_char
  end function

  pure integer(c_int64_t) function whole(number)
    class(*), intent(in) :: number
    select type (number)
    type is (integer(c_int16_t))
      whole = number
    type is (integer(c_int32_t))
      whole = number
    type is (integer(c_int64_t))
      whole = number
    class default
      whole = no_patch
    end select
  end function

  ! What is no number becomes a NaN, of which the library warns.
  pure real(c_double) function double(number)
    class(*), intent(in), optional :: number
    ! By its bits: ieee_arithmetic would make every user of this module save the floating-point state.
    double = transfer(-1_c_int64_t, double)
    if (.not. present(number)) return
    select type (number)
    type is (real(c_double))
      double = number
    type is (real(c_float))
      double = number
    type is (integer(c_int32_t))
      double = number
    type is (integer(c_int64_t))
      double = real(number, c_double)
    end select
  end function

  pure type(rankscope_patch) function patch_of_doubles(id, lower, upper, cells, level) result(patch)
    class(*), intent(in) :: id, cells
    real(c_double), intent(in) :: lower(:), upper(:)
    integer, intent(in), optional :: level
    patch%id = whole(id)
    patch%cells = whole(cells)
    if (present(level)) patch%level = level
    ! Otherwise it has no dimensions, and the library warns of it.
    if (size(lower) == size(upper) .and. size(lower) <= 3) then
      patch%dimensions = size(lower)
      patch%lower(:size(lower)) = lower
      patch%upper(:size(upper)) = upper
    end if
  end function

  pure type(rankscope_patch) function patch_of_floats(id, lower, upper, cells, level) result(patch)
    class(*), intent(in) :: id, cells
    real(c_float), intent(in) :: lower(:), upper(:)
    integer, intent(in), optional :: level
    patch = patch_of_doubles(id, real(lower, c_double), real(upper, c_double), cells, level)
  end function

  subroutine rankscope_set_option(name, value)
    character(*), intent(in) :: name, value
    if (on) call c_set_option(text(name), text(value))
  end subroutine

  subroutine init_with_integer(comm)
    integer, intent(in) :: comm
    if (on) call c_init(int(comm, c_int))
  end subroutine

#ifndef RANKSCOPE_NO_MPI_F08
  subroutine init_with_f08(comm)
    type(MPI_Comm), intent(in) :: comm
    call init_with_integer(comm%MPI_VAL)
  end subroutine
#endif

  subroutine rankscope_finalize()
    if (on) call c_finalize()
  end subroutine

  subroutine rankscope_step()
    if (on) call c_step()
  end subroutine

  subroutine rankscope_step_at(number, time)
    class(*), intent(in) :: number
    class(*), intent(in), optional :: time
    if (on) call c_step_at(whole(number), double(time))
  end subroutine

  subroutine rankscope_task_begin(name)
    character(*), intent(in) :: name
    if (on) call c_task_begin(no_patch, text(name))
  end subroutine

  subroutine rankscope_patch_task_begin(patch, name)
    class(*), intent(in) :: patch
    character(*), intent(in) :: name
    if (on) call c_task_begin(whole(patch), text(name))
  end subroutine

  subroutine rankscope_task_end(name)
    character(*), intent(in) :: name
    if (on) call c_task_end(text(name))
  end subroutine

  integer function rankscope_task_handle(name) result(handle)
    character(*), intent(in) :: name
    handle = 0
    if (on) handle = c_task_handle(text(name))
  end function

  subroutine rankscope_handle_begin(handle)
    integer, intent(in) :: handle
    if (on) call c_handle_begin(no_patch, int(handle, c_int32_t))
  end subroutine

  subroutine rankscope_patch_handle_begin(patch, handle)
    class(*), intent(in) :: patch
    integer, intent(in) :: handle
    if (on) call c_handle_begin(whole(patch), int(handle, c_int32_t))
  end subroutine

  subroutine rankscope_handle_end(handle)
    integer, intent(in) :: handle
    if (on) call c_handle_end(int(handle, c_int32_t))
  end subroutine

  subroutine rankscope_duration(name, seconds)
    character(*), intent(in) :: name
    class(*), intent(in) :: seconds
    call rankscope_patch_duration(no_patch, name, seconds)
  end subroutine

  subroutine rankscope_patch_duration(patch, name, seconds)
    class(*), intent(in) :: patch, seconds
    character(*), intent(in) :: name
    if (on) call c_duration(whole(patch), text(name), double(seconds))
  end subroutine

  subroutine rankscope_set_patches(patches)
    type(rankscope_patch), intent(in), contiguous :: patches(:)
    if (on) call c_set_patches(patches, size(patches, kind=c_size_t))
  end subroutine

  subroutine rankscope_metric(name, value, unit)
    character(*), intent(in) :: name, unit
    class(*), intent(in) :: value
    call rankscope_patch_metric(no_patch, name, value, unit)
  end subroutine

  subroutine rankscope_patch_metric(patch, name, value, unit)
    class(*), intent(in) :: patch, value
    character(*), intent(in) :: name, unit
    if (on) call c_metric(whole(patch), text(name), double(value), text(unit))
  end subroutine

  subroutine rankscope_metadata(key, value)
    character(*), intent(in) :: key, value
    if (on) call c_metadata(text(key), text(value))
  end subroutine

  subroutine rankscope_snapshot(name)
    character(*), intent(in) :: name
    if (on) call c_snapshot(text(name))
  end subroutine

  subroutine rankscope_steer()
    if (on) call c_steer()
  end subroutine

  subroutine steer_int64(name, value, least, most)
    character(*), intent(in) :: name
    integer(c_int64_t), intent(inout) :: value
    class(*), intent(in) :: least, most
    if (on) call c_steer_integer(text(name), value, whole(least), whole(most))
  end subroutine

  ! The range is cut to what the variable can hold.
  subroutine steer_int32(name, value, least, most)
    character(*), intent(in) :: name
    integer(c_int32_t), intent(inout) :: value
    class(*), intent(in) :: least, most
    integer(c_int64_t), parameter :: limit = huge(value)
    integer(c_int64_t) :: wide
    wide = value
    call steer_int64(name, wide, max(whole(least), -limit), min(whole(most), limit))
    value = int(wide, c_int32_t)
  end subroutine

  subroutine steer_double(name, value, least, most)
    character(*), intent(in) :: name
    real(c_double), intent(inout) :: value
    class(*), intent(in) :: least, most
    if (on) call c_steer_real(text(name), value, double(least), double(most))
  end subroutine

  subroutine steer_float(name, value, least, most)
    character(*), intent(in) :: name
    real(c_float), intent(inout) :: value
    class(*), intent(in) :: least, most
    real(c_double) :: wide
    wide = value
    call steer_double(name, wide, least, most)
    value = real(wide, c_float)
  end subroutine

  subroutine rankscope_steer_flag(name, value)
    character(*), intent(in) :: name
    logical, intent(inout) :: value
    integer(c_int) :: number
    number = merge(1, 0, value)
    if (on) call c_steer_flag(text(name), number)
    value = number /= 0
  end subroutine

  logical function rankscope_steer_command(name) result(is_due)
    character(*), intent(in) :: name
    is_due = .false.
    if (on) is_due = c_steer_command(text(name)) /= 0
  end function

end module
