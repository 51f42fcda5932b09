! The rankscope hooks for Fortran. They mirror rankscope.h, which describes each one.
!
! A compiled module fits only one compiler, so compile this file along with your program. With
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
  ! Every call of the library is guarded by this constant, so that the compiler removes them all.
  logical, parameter :: is_enabled = .false.
#else
  logical, parameter :: is_enabled = .true.
#endif

  ! A box of the simulation's domain. It has the layout of rankscope_patch in rankscope.h.
  type, bind(c) :: rankscope_patch
    private
    integer(c_int64_t) :: id = 0, cells = 0
    integer(c_int32_t) :: level = 0, dimensions = 0
    real(c_double) :: lower(3) = 0, upper(3) = 0
  end type

  ! rankscope_patch(id, lower, upper, cells [, level]), with one to three coordinates in each corner.
  interface rankscope_patch
    module procedure patch_from_doubles, patch_from_floats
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
    ! The C hooks. Where C has a hook with a patch and one without, the former serves both.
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

  ! In place of a patch's id, this says that a task or metric belongs to no patch.
  integer(c_int64_t), parameter :: no_patch = -1

contains

  ! Drops trailing blanks, and appends the null character that C expects.
  pure function c_string(name)
    character(*), intent(in) :: name
    character(len_trim(name) + 1, c_char) :: c_string
    c_string = trim(name) // c_null_char
  end function

  ! Converts an integer of any usual kind. Any other value becomes -1, which is no_patch.
  pure integer(c_int64_t) function to_int64(number)
    class(*), intent(in) :: number
    select type (number)
    type is (integer(c_int16_t))
      to_int64 = number
    type is (integer(c_int32_t))
      to_int64 = number
    type is (integer(c_int64_t))
      to_int64 = number
    class default
      to_int64 = no_patch
    end select
  end function

  ! Converts a real or an integer. An absent or unsupported value becomes a NaN, which the library treats as no
  ! value.
  pure real(c_double) function to_double(number)
    class(*), intent(in), optional :: number
    ! The NaN is made from its bits: ieee_arithmetic would make every user of this module save the floating-point
    ! state.
    to_double = transfer(-1_c_int64_t, to_double)
    if (.not. present(number)) return
    select type (number)
    type is (real(c_double))
      to_double = number
    type is (real(c_float))
      to_double = number
    type is (integer(c_int32_t))
      to_double = number
    type is (integer(c_int64_t))
      to_double = real(number, c_double)
    end select
  end function

  pure type(rankscope_patch) function patch_from_doubles(id, lower, upper, cells, level) result(patch)
    class(*), intent(in) :: id, cells
    real(c_double), intent(in) :: lower(:), upper(:)
    integer, intent(in), optional :: level
    patch%id = to_int64(id)
    patch%cells = to_int64(cells)
    if (present(level)) patch%level = level
    ! Corners that do not fit leave the patch with no dimensions. The library then warns and ignores it.
    if (size(lower) == size(upper) .and. size(lower) <= 3) then
      patch%dimensions = size(lower)
      patch%lower(:size(lower)) = lower
      patch%upper(:size(upper)) = upper
    end if
  end function

  pure type(rankscope_patch) function patch_from_floats(id, lower, upper, cells, level) result(patch)
    class(*), intent(in) :: id, cells
    real(c_float), intent(in) :: lower(:), upper(:)
    integer, intent(in), optional :: level
    patch = patch_from_doubles(id, real(lower, c_double), real(upper, c_double), cells, level)
  end function

  subroutine rankscope_set_option(name, value)
    character(*), intent(in) :: name, value
    if (is_enabled) call c_set_option(c_string(name), c_string(value))
  end subroutine

  subroutine init_with_integer(comm)
    integer, intent(in) :: comm
    if (is_enabled) call c_init(int(comm, c_int))
  end subroutine

#ifndef RANKSCOPE_NO_MPI_F08
  subroutine init_with_f08(comm)
    type(MPI_Comm), intent(in) :: comm
    call init_with_integer(comm%MPI_VAL)
  end subroutine
#endif

  subroutine rankscope_finalize()
    if (is_enabled) call c_finalize()
  end subroutine

  subroutine rankscope_step()
    if (is_enabled) call c_step()
  end subroutine

  subroutine rankscope_step_at(number, time)
    class(*), intent(in) :: number
    class(*), intent(in), optional :: time
    if (is_enabled) call c_step_at(to_int64(number), to_double(time))
  end subroutine

  subroutine rankscope_task_begin(name)
    character(*), intent(in) :: name
    if (is_enabled) call c_task_begin(no_patch, c_string(name))
  end subroutine

  subroutine rankscope_patch_task_begin(patch, name)
    class(*), intent(in) :: patch
    character(*), intent(in) :: name
    if (is_enabled) call c_task_begin(to_int64(patch), c_string(name))
  end subroutine

  subroutine rankscope_task_end(name)
    character(*), intent(in) :: name
    if (is_enabled) call c_task_end(c_string(name))
  end subroutine

  integer function rankscope_task_handle(name) result(handle)
    character(*), intent(in) :: name
    handle = 0
    if (is_enabled) handle = c_task_handle(c_string(name))
  end function

  subroutine rankscope_handle_begin(handle)
    integer, intent(in) :: handle
    if (is_enabled) call c_handle_begin(no_patch, int(handle, c_int32_t))
  end subroutine

  subroutine rankscope_patch_handle_begin(patch, handle)
    class(*), intent(in) :: patch
    integer, intent(in) :: handle
    if (is_enabled) call c_handle_begin(to_int64(patch), int(handle, c_int32_t))
  end subroutine

  subroutine rankscope_handle_end(handle)
    integer, intent(in) :: handle
    if (is_enabled) call c_handle_end(int(handle, c_int32_t))
  end subroutine

  subroutine rankscope_duration(name, seconds)
    character(*), intent(in) :: name
    class(*), intent(in) :: seconds
    call rankscope_patch_duration(no_patch, name, seconds)
  end subroutine

  subroutine rankscope_patch_duration(patch, name, seconds)
    class(*), intent(in) :: patch, seconds
    character(*), intent(in) :: name
    if (is_enabled) call c_duration(to_int64(patch), c_string(name), to_double(seconds))
  end subroutine

  subroutine rankscope_set_patches(patches)
    type(rankscope_patch), intent(in), contiguous :: patches(:)
    if (is_enabled) call c_set_patches(patches, size(patches, kind=c_size_t))
  end subroutine

  subroutine rankscope_metric(name, value, unit)
    character(*), intent(in) :: name, unit
    class(*), intent(in) :: value
    call rankscope_patch_metric(no_patch, name, value, unit)
  end subroutine

  subroutine rankscope_patch_metric(patch, name, value, unit)
    class(*), intent(in) :: patch, value
    character(*), intent(in) :: name, unit
    if (is_enabled) call c_metric(to_int64(patch), c_string(name), to_double(value), c_string(unit))
  end subroutine

  subroutine rankscope_metadata(key, value)
    character(*), intent(in) :: key, value
    if (is_enabled) call c_metadata(c_string(key), c_string(value))
  end subroutine

  subroutine rankscope_snapshot(name)
    character(*), intent(in) :: name
    if (is_enabled) call c_snapshot(c_string(name))
  end subroutine

  subroutine rankscope_steer()
    if (is_enabled) call c_steer()
  end subroutine

  subroutine steer_int64(name, value, least, most)
    character(*), intent(in) :: name
    integer(c_int64_t), intent(inout) :: value
    class(*), intent(in) :: least, most
    if (is_enabled) call c_steer_integer(c_string(name), value, to_int64(least), to_int64(most))
  end subroutine

  ! The range is narrowed to what a 32-bit variable can hold.
  subroutine steer_int32(name, value, least, most)
    character(*), intent(in) :: name
    integer(c_int32_t), intent(inout) :: value
    class(*), intent(in) :: least, most
    integer(c_int64_t), parameter :: limit = huge(value)
    integer(c_int64_t) :: wide
    wide = value
    call steer_int64(name, wide, max(to_int64(least), -limit), min(to_int64(most), limit))
    value = int(wide, c_int32_t)
  end subroutine

  subroutine steer_double(name, value, least, most)
    character(*), intent(in) :: name
    real(c_double), intent(inout) :: value
    class(*), intent(in) :: least, most
    if (is_enabled) call c_steer_real(c_string(name), value, to_double(least), to_double(most))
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
    if (is_enabled) call c_steer_flag(c_string(name), number)
    value = number /= 0
  end subroutine

  logical function rankscope_steer_command(name) result(is_due)
    character(*), intent(in) :: name
    is_due = .false.
    if (is_enabled) is_due = c_steer_command(c_string(name)) /= 0
  end function

end module
