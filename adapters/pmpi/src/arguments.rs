//! Reads the arguments of a wrapped MPI call, whether it comes from C or from Fortran.
//!
//! An argument is named by its [`Role`], such as the destination or the count, and the function's [`Spec`] gives the
//! position of each role. [`Arguments`] can safely read what is valid in every call. [`SuccessfulCall`] adds the
//! handles and outputs, which are known to be valid only when MPI has accepted the call.

use std::cell::Cell;
use std::ffi::c_int;
use std::ops::Deref;

use mpi::ffi::{self, MPI_Comm, MPI_Datatype, MPI_Message, MPI_Op, MPI_Request, MPI_Status, MPI_Win};

use crate::constants::IN_PLACE;
use crate::fortran;
pub(crate) use crate::forward::Word;
use crate::spec::{Role, Spec};

/// The language binding through which a call arrives, which decides how its arguments are passed.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Binding {
    C,
    /// Everything is passed by reference, and handles are integers.
    Fortran,
    /// The same as `Fortran`, except that a buffer is passed as a descriptor that starts with its address.
    FortranDescriptors,
}

/// An MPI handle, such as `MPI_Comm`.
///
/// # Safety
/// The type is a raw pointer, as in Open MPI, or an `int`, as in MPICH, so every bit pattern is a valid value.
pub(crate) unsafe trait Handle: Copy {
    /// Converts a Fortran handle.
    ///
    /// # Safety
    /// MPI is running.
    unsafe fn from_fortran(handle: c_int) -> Self;

    /// Reads a handle that C has passed by value.
    fn from_word(word: Word) -> Self {
        // SAFETY: `Self` is a pointer or an `int`, for which any bits are valid, and the source has its size.
        unsafe {
            match size_of::<Self>() {
                4 => std::mem::transmute_copy(&(word as u32)),
                _ => std::mem::transmute_copy(&word),
            }
        }
    }

    /// Returns the handle as an integer, for use as a key in a table.
    fn key(self) -> Word {
        // SAFETY: `Self` is a pointer or an `int`, and is read as an integer of its own size.
        unsafe {
            match size_of::<Self>() {
                4 => std::mem::transmute_copy::<Self, u32>(&self) as Word,
                _ => std::mem::transmute_copy(&self),
            }
        }
    }
}

macro_rules! handles {
    ($($type:ty => $convert:ident),+) => {$(
        // SAFETY: rsmpi defines each handle as a transparent wrapper of mpi.h's pointer or `int`.
        unsafe impl Handle for $type {
            unsafe fn from_fortran(handle: c_int) -> Self {
                // SAFETY: MPI is running, and converts an invalid Fortran handle to an invalid C one.
                unsafe { ffi::$convert(handle) }
            }
        }
    )+};
}
handles!(
    MPI_Comm => RSMPI_Comm_f2c,
    MPI_Datatype => RSMPI_Type_f2c,
    MPI_Message => RSMPI_Message_f2c,
    MPI_Op => RSMPI_Op_f2c,
    MPI_Request => RSMPI_Request_f2c,
    MPI_Win => RSMPI_Win_f2c
);

/// The arguments of a call that is in progress.
///
/// Each reader returns `None` if the function has no argument with that role, or if it would have to read
/// through a null pointer.
#[derive(Clone, Copy)]
pub(crate) struct Arguments<'a> {
    spec: &'static Spec,
    binding: Binding,
    words: &'a [Cell<Word>],
}

impl<'a> Arguments<'a> {
    /// # Safety
    /// `words` are the application's arguments to the function of `spec` in this `binding`, and the application's
    /// call does not return during `'a`.
    #[inline(always)]
    pub(crate) unsafe fn new(spec: &'static Spec, binding: Binding, words: &'a [Cell<Word>]) -> Self {
        Self { spec, binding, words }
    }

    #[inline(always)]
    pub(crate) fn spec(&self) -> &'static Spec {
        self.spec
    }

    /// Returns the arguments for passing them on to MPI.
    ///
    /// # Safety
    /// Any word that is changed gets a value that is valid for that argument.
    #[inline(always)]
    pub(crate) unsafe fn words(&self) -> &'a [Cell<Word>] {
        self.words
    }

    #[inline(always)]
    pub(crate) fn is_fortran(&self) -> bool {
        self.binding != Binding::C
    }

    #[inline(always)]
    pub(crate) fn has(&self, role: Role) -> bool {
        self.spec.has(role)
    }

    /// Returns the argument as it was passed, without following a pointer.
    #[inline(always)]
    pub(crate) fn word(&self, role: Role) -> Option<Word> {
        self.spec.position(role).map(|at| self.words[at].get())
    }

    /// Returns the address of an element of an array argument. With index 0, it also serves for an output argument.
    #[inline(always)]
    pub(crate) fn address<T>(&self, role: Role, index: usize) -> Option<*const T> {
        let array = self.word(role).filter(|&address| address != 0)? as *const T;
        Some(array.wrapping_add(index))
    }

    /// Reads an element of an array argument. With index 0, it reads any argument that is passed by reference.
    ///
    /// # Safety
    /// If the function has this argument, it is null or points to more than `index` initialised values of type `T`.
    #[inline(always)]
    pub(crate) unsafe fn element<T>(&self, role: Role, index: usize) -> Option<T> {
        // SAFETY: the address is not null, and `index` is within the array.
        self.address::<T>(role, index).map(|element| unsafe { element.read_unaligned() })
    }

    /// Reads an input that is one integer, such as a rank or a tag. It panics for any other kind of role.
    #[inline(always)]
    pub(crate) fn int(&self, role: Role) -> Option<c_int> {
        assert!(role.is_integer_input());
        if self.is_fortran() {
            // SAFETY: Fortran passes an integer by reference.
            unsafe { self.element(role, 0) }
        } else {
            self.word(role).map(|word| word as c_int)
        }
    }

    /// Reads `Count` or `RecvCount`, which may be an `MPI_Count`. Returns `None` if it is negative.
    #[inline(always)]
    pub(crate) fn count(&self, role: Role) -> Option<u64> {
        assert!(matches!(role, Role::Count | Role::RecvCount));
        match (self.is_fortran(), self.spec.has_large_counts) {
            // SAFETY: Fortran passes a count by reference.
            (true, _) => unsafe { self.count_at(role, 0) },
            (false, true) => u64::try_from(self.word(role)? as i64).ok(),
            (false, false) => u64::try_from(self.int(role)?).ok(),
        }
    }

    /// Reads an element of an array of counts. Returns `None` if it is negative.
    ///
    /// # Safety
    /// If the function has this argument, it is null or points to more than `index` counts.
    #[inline(always)]
    pub(crate) unsafe fn count_at(&self, role: Role, index: usize) -> Option<u64> {
        // SAFETY: `index` is within the array, whose elements are `MPI_Count` or `int` as the spec says.
        let count: i64 = unsafe {
            if self.spec.has_large_counts {
                self.element(role, index)?
            } else {
                self.element::<c_int>(role, index)?.into()
            }
        };
        count.try_into().ok()
    }

    /// Reads an input handle, which C passes by value and Fortran by reference.
    ///
    /// # Safety
    /// MPI is running, and `role` is that of one handle of type `H`.
    #[inline(always)]
    pub(crate) unsafe fn handle<H: Handle>(&self, role: Role) -> Option<H> {
        if self.is_fortran() {
            // SAFETY: MPI is running, and Fortran passes a handle by reference.
            unsafe { self.handle_at(role, 0) }
        } else {
            self.word(role).map(H::from_word)
        }
    }

    /// Reads an element of an array of handles. With index 0, it reads a handle that C passes by reference.
    ///
    /// # Safety
    /// MPI is running. If the function has this argument, it is null or points to more than `index` initialised
    /// handles of type `H`.
    #[inline(always)]
    pub(crate) unsafe fn handle_at<H: Handle>(&self, role: Role, index: usize) -> Option<H> {
        // SAFETY: `index` is within the array, whose elements are integers in Fortran, and MPI is running.
        unsafe {
            if self.is_fortran() {
                self.element(role, index).map(|handle| H::from_fortran(handle))
            } else {
                self.element(role, index)
            }
        }
    }

    /// Returns whether the send buffer is `MPI_IN_PLACE`.
    #[inline(always)]
    pub(crate) fn is_in_place(&self) -> bool {
        match self.binding {
            Binding::C => self.word(Role::Buffer) == Some(IN_PLACE as Word),
            Binding::Fortran => self.word(Role::Buffer).is_some_and(fortran::is_in_place),
            Binding::FortranDescriptors => {
                // SAFETY: in this binding a buffer argument points to a descriptor, which starts with an address.
                unsafe { self.element(Role::Buffer, 0) }.is_some_and(fortran::is_in_place)
            }
        }
    }

    /// Makes MPI write to `substitute` if the application has passed `MPI_STATUS_IGNORE` or `MPI_STATUSES_IGNORE`.
    /// In both Open MPI and MPICH, a Fortran status has the layout of a C one.
    ///
    /// # Safety
    /// `role` is `Status` or `Statuses`. `substitute` has room for as many statuses as the call returns, and stays
    /// valid for as long as these arguments are used.
    #[inline(always)]
    pub(crate) unsafe fn replace_ignored_status(&self, role: Role, substitute: *mut MPI_Status) {
        let Some(at) = self.spec.position(role) else { return };
        let word = self.words[at].get();
        let is_ignored = if self.is_fortran() {
            fortran::is_status_ignore(word)
        } else {
            // SAFETY: rsmpi's C shim defines both as constants.
            unsafe { word == ffi::RSMPI_STATUSES_IGNORE as Word || word == ffi::RSMPI_STATUS_IGNORE as Word }
        };
        if is_ignored {
            self.words[at].set(substitute as Word);
        }
    }
}

/// The arguments of a call that has just returned `MPI_SUCCESS`.
///
/// Holding one proves that MPI is running and may be called on this thread, that the call's significant handles are
/// live, and that its outputs have been written.
#[derive(Clone, Copy)]
pub(crate) struct SuccessfulCall<'a>(&'a Arguments<'a>);

impl<'a> SuccessfulCall<'a> {
    /// # Safety
    /// MPI has just returned `MPI_SUCCESS` on this thread for a call with these arguments, and is still running. An
    /// ignored status was replaced before the call, with [`Arguments::replace_ignored_status`].
    #[inline(always)]
    pub(crate) unsafe fn new(arguments: &'a Arguments<'a>) -> Self {
        Self(arguments)
    }

    /// Returns the communicator that the call was made on, which is live.
    #[inline(always)]
    pub(crate) fn comm(self) -> Option<MPI_Comm> {
        // SAFETY: MPI is running, and this role is that of a communicator.
        unsafe { self.handle(Role::Comm) }
    }

    /// Returns the communicator in [`Role::Parent`].
    pub(crate) fn parent_comm(self) -> Option<MPI_Comm> {
        // SAFETY: MPI is running, and this role is that of a communicator.
        unsafe { self.handle(Role::Parent) }
    }

    /// Returns the communicator that the call has created, unless this rank is not a member of it.
    pub(crate) fn new_comm(self) -> Option<MPI_Comm> {
        // SAFETY: MPI is running and has written this output. The null handle is a constant.
        unsafe { self.handle_at(Role::NewComm, 0).filter(|&comm| comm != ffi::RSMPI_COMM_NULL) }
    }

    /// Returns the [`Handle::key`] of the request that the call has created.
    #[inline(always)]
    pub(crate) fn new_request(self) -> Option<Word> {
        // SAFETY: MPI is running and has written this output.
        unsafe { self.handle_at::<MPI_Request>(Role::Request, 0) }.map(Handle::key)
    }
}

impl<'a> Deref for SuccessfulCall<'a> {
    type Target = Arguments<'a>;

    #[inline(always)]
    fn deref(&self) -> &Self::Target {
        self.0
    }
}
