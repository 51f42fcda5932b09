//! The functions of the C library that are wrapped, and what a call of each means.
//!
//! `fwrite`, `fprintf` and their kin are not among them. A stream calls the kernel through a table of functions, and
//! those are wrapped instead. So every stdio function is covered, and a call that only uses the buffer costs nothing.

use std::ffi::CStr;

/// How calls of a function are led to its wrapper.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Route {
    /// Through the function's symbol. A file is given by its descriptor.
    Symbol,
    /// Through the tables of glibc's streams. A file is given by its `FILE`.
    StreamTable,
    /// Through the references of GPU drivers alone. A driver waits in these calls, where perf takes no samples.
    GpuDriver,
}

/// What a call does. A file that it is given is its first argument.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Action {
    /// Returns a new descriptor.
    Open,
    /// Returns a new `FILE`.
    OpenStream,
    /// Returns the number of bytes that it has read.
    Read,
    /// Returns the number of bytes that it has written.
    Write,
    /// Takes time on a file, and returns no count.
    Sync,
    Close,
    /// Makes its second argument a copy of another descriptor.
    Duplicate,
    Sleep,
    /// Sleeps, unless the argument at this position, an `int`, is 0.
    SleepUnlessZero(usize),
    /// Makes any system call, and sleeps if that is `futex`.
    SystemCall,
}

pub(super) struct Function {
    pub name: &'static CStr,
    pub action: Action,
    pub route: Route,
}

macro_rules! functions {
    ($($route:ident $action:expr => $($name:literal)+;)+) => {{
        use Action::*;
        [$($(Function { name: $name, action: $action, route: Route::$route },)+)+]
    }};
}

pub(super) const COUNT: usize = 68;

/// None takes more than seven arguments, and all of those are pointers or integers.
pub(super) static FUNCTIONS: [Function; COUNT] = functions! {
    Symbol Open => c"open" c"open64" c"openat" c"openat64" c"creat" c"creat64" c"__open_2" c"__open64_2"
        c"__openat_2" c"__openat64_2";
    Symbol OpenStream => c"fopen" c"fopen64" c"freopen" c"freopen64";
    Symbol Read => c"read" c"pread" c"pread64" c"readv" c"preadv" c"preadv64" c"preadv2" c"preadv64v2" c"__read_chk"
        c"__pread_chk" c"__pread64_chk";
    Symbol Write => c"write" c"pwrite" c"pwrite64" c"writev" c"pwritev" c"pwritev64" c"pwritev2" c"pwritev64v2"
        c"sendfile" c"sendfile64";
    Symbol Sync => c"fsync" c"fdatasync" c"ftruncate" c"ftruncate64" c"posix_fallocate" c"posix_fallocate64";
    Symbol Close => c"close";
    Symbol Duplicate => c"dup2" c"dup3";
    Symbol Sleep => c"sleep" c"usleep" c"nanosleep" c"clock_nanosleep" c"select" c"pselect" c"ppoll"
        c"pthread_join" c"pthread_barrier_wait" c"pthread_cond_wait" c"pthread_cond_timedwait"
        c"pthread_cond_clockwait" c"sem_wait" c"sem_timedwait" c"sem_clockwait";
    Symbol SleepUnlessZero(2) => c"poll";
    Symbol SleepUnlessZero(3) => c"epoll_wait";
    StreamTable Read => c"_IO_file_read";
    StreamTable Write => c"_IO_file_write";
    StreamTable Close => c"_IO_file_close" c"_IO_proc_close";
    GpuDriver Sleep => c"ioctl" c"sched_yield";
    GpuDriver SystemCall => c"syscall";
};
