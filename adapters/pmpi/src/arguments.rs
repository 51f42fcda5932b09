//! Reads a call's arguments by role, from C or from Fortran.

use std::ffi::c_int;

use mpi::ffi::{self, MPI_Comm, MPI_Datatype, MPI_Message, MPI_Op, MPI_Request, MPI_Status, MPI_Win};

use crate::constants::IN_PLACE;
use crate::fortran;
use crate::spec::{Role, Spec};

/// An argument as it sits in its register or stack slot. The upper half of an `int` is arbitrary.
pub type Word = usize;

#[derive(Clone, Copy, PartialEq)]
pub enum Binding {
    C,
    /// Everything is passed by reference, and handles are integers.
    Fortran,
    /// As `Fortran`, but a buffer is passed as a descriptor that starts with its address.
    FortranDescriptors,
}

/// An MPI handle: a pointer in Open MPI, an `int` in MPICH.
pub trait Handle: Copy {
    /// # Safety
    /// MPI is running.
    unsafe fn from_fortran(handle: c_int) -> Self;

    fn from_word(word: Word) -> Self {
        // SAFETY: a handle is a pointer or an int, of which any bits are valid.
        unsafe {
            match size_of::<Self>() {
                4 => std::mem::transmute_copy(&(word as u32)),
                _ => std::mem::transmute_copy(&word),
            }
        }
    }

    /// The handle as a key of a table.
    fn key(self) -> Word {
        // SAFETY: as in `from_word`.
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
        impl Handle for $type {
            unsafe fn from_fortran(handle: c_int) -> Self {
                // SAFETY: as the caller promises.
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

/// Each reader gives `None` if the function has no such argument, or it is a null pointer.
pub struct Arguments<'a> {
    pub spec: &'static Spec,
    binding: Binding,
    pub words: &'a mut [Word],
}

impl<'a> Arguments<'a> {
    /// # Safety
    /// `words` are the arguments of a call to this function that is in progress. Users of the result read
    /// only arguments that are significant in that call, and arrays only within their lengths.
    #[inline(always)]
    pub unsafe fn new(spec: &'static Spec, binding: Binding, words: &'a mut [Word]) -> Self {
        Self { spec, binding, words }
    }

    #[inline(always)]
    pub fn is_fortran(&self) -> bool {
        self.binding != Binding::C
    }

    #[inline(always)]
    pub fn has(&self, role: Role) -> bool {
        self.spec.has(role)
    }

    #[inline(always)]
    fn word(&self, role: Role) -> Option<Word> {
        self.spec.position(role).map(|at| self.words[at])
    }

    /// Of an element of an array argument, or of an output argument.
    #[inline(always)]
    pub fn address<T>(&self, role: Role, index: usize) -> Option<*const T> {
        let array = self.word(role).filter(|&address| address != 0)? as *const T;
        Some(array.wrapping_add(index))
    }

    #[inline(always)]
    pub fn element<T>(&self, role: Role, index: usize) -> Option<T> {
        // SAFETY: as promised to `new`.
        self.address::<T>(role, index).map(|element| unsafe { element.read_unaligned() })
    }

    #[inline(always)]
    pub fn int(&self, role: Role) -> Option<c_int> {
        if self.is_fortran() { self.element(role, 0) } else { self.word(role).map(|word| word as c_int) }
    }

    /// Whether the call's `flag` came out true, or it has none.
    #[inline(always)]
    pub fn flag(&self) -> bool {
        self.element::<c_int>(Role::Flag, 0) != Some(0)
    }

    #[inline(always)]
    pub fn count(&self, role: Role) -> Option<u64> {
        match (self.is_fortran(), self.spec.large) {
            (true, _) => self.count_at(role, 0),
            (false, true) => u64::try_from(self.word(role)? as i64).ok(),
            (false, false) => u64::try_from(self.int(role)?).ok(),
        }
    }

    #[inline(always)]
    pub fn count_at(&self, role: Role, index: usize) -> Option<u64> {
        let count = if self.spec.large {
            self.element(role, index)?
        } else {
            self.element::<c_int>(role, index)?.into()
        };
        i64::try_into(count).ok()
    }

    #[inline(always)]
    pub fn handle<H: Handle>(&self, role: Role) -> Option<H> {
        if self.is_fortran() { self.handle_at(role, 0) } else { self.word(role).map(H::from_word) }
    }

    #[inline(always)]
    pub fn handle_at<H: Handle>(&self, role: Role, index: usize) -> Option<H> {
        if !self.is_fortran() {
            return self.element(role, index);
        }
        // SAFETY: MPI is running while calls are recorded.
        self.element(role, index).map(|handle| unsafe { H::from_fortran(handle) })
    }

    #[inline(always)]
    pub fn is_in_place(&self) -> bool {
        match self.binding {
            Binding::C => self.word(Role::Buffer) == Some(IN_PLACE as Word),
            Binding::Fortran => self.word(Role::Buffer).is_some_and(fortran::is_in_place),
            Binding::FortranDescriptors => self.element(Role::Buffer, 0).is_some_and(fortran::is_in_place),
        }
    }

    /// If the application wants no status in this argument, has MPI write to `ours`, which must stay in place
    /// until it has been read. In both MPIs a Fortran status has the layout of a C one.
    #[inline(always)]
    pub fn redirect_if_ignored(&mut self, role: Role, ours: *mut MPI_Status) {
        let Some(at) = self.spec.position(role) else { return };
        let word = self.words[at];
        // SAFETY: these are constants.
        let in_c =
            unsafe { word == ffi::RSMPI_STATUSES_IGNORE as Word || word == ffi::RSMPI_STATUS_IGNORE as Word };
        if if self.is_fortran() { fortran::ignores(word) } else { in_c } {
            self.words[at] = ours as Word;
        }
    }
}
