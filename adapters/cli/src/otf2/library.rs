//! The part of libotf2's C interface that writes an archive. The types and numbers are those of the headers of OTF2 3.0.

use std::ffi::{CStr, CString, c_char, c_int, c_void};
use std::os::unix::ffi::OsStrExt;
use std::path::Path;
use std::ptr::null_mut;

use anyhow::{Context, Result, bail, ensure};

/// The names of OTF2 3's library. Debian has one of its own.
const NAMES: [&str; 4] =
    ["libotf2.so.10", "libopen-trace-format2.so.10", "libotf2.so", "libopen-trace-format2.so"];
/// Stands for no reference, and for no root.
pub(super) const UNDEFINED: u32 = u32::MAX;

type Handle = *mut c_void;
type Text = *const c_char;

/// `OTF2_FlushCallbacks`.
#[repr(C)]
struct FlushCallbacks {
    before: extern "C" fn() -> u8,
    after: Option<extern "C" fn() -> u64>,
}

/// Defines [`Library`], with a field for each of the functions, and a safe method for each of those that write a record.
macro_rules! functions {
    (
        others { $($field:ident $symbol:literal($($type:ty),*) -> $result:ty;)+ }
        events { $($event:ident $event_symbol:literal($($event_argument:ident: $event_type:ty),*);)+ }
        definitions { $($definition:ident $definition_symbol:literal($($argument:ident: $argument_type:ty),*);)+ }
    ) => {
        /// The loaded library.
        pub(super) struct Library {
            $($field: unsafe extern "C" fn($($type),*) -> $result,)+
            $($event: unsafe extern "C" fn(Handle, Handle, u64 $(, $event_type)*) -> c_int,)+
            $($definition: unsafe extern "C" fn(Handle $(, $argument_type)*) -> c_int,)+
            _loaded: libloading::Library,
        }

        impl Library {
            fn open(name: &str) -> Result<Self, libloading::Error> {
                // SAFETY: the library has no constructor that needs care. Each function has its header's type, and OTF2 2, in which
                // some have other types, lacks those for non-blocking collectives.
                unsafe {
                    let loaded = libloading::Library::new(name)?;
                    Ok(Self {
                        $($field: *loaded.get(concat!("OTF2_", $symbol).as_bytes())?,)+
                        $($event: *loaded.get(concat!("OTF2_EvtWriter_", $event_symbol).as_bytes())?,)+
                        $($definition: *loaded.get(concat!("OTF2_GlobalDefWriter_Write", $definition_symbol).as_bytes())?,)+
                        _loaded: loaded,
                    })
                }
            }
        }

        #[allow(clippy::too_many_arguments)]
        impl EventWriter<'_> {$(
            pub(super) fn $event(&self, at_ns: u64 $(, $event_argument: $event_type)*) -> Result<()> {
                // SAFETY: the writer is open, the attributes may be null, and the other arguments are numbers.
                self.0.check(unsafe { (self.0.$event)(self.1, null_mut(), at_ns $(, $event_argument)*) })
            }
        )+}

        #[allow(clippy::too_many_arguments)]
        impl DefinitionWriter<'_> {$(
            pub(super) fn $definition(&self $(, $argument: $argument_type)*) -> Result<()> {
                // SAFETY: the writer is open, and the other arguments are numbers.
                self.0.check(unsafe { (self.0.$definition)(self.1 $(, $argument)*) })
            }
        )+}
    };
}

functions! {
    others {
        describe_error "Error_GetDescription"(c_int) -> Text;
        open "Archive_Open"(Text, Text, u8, u64, u64, u8, u8) -> Handle;
        close "Archive_Close"(Handle) -> c_int;
        set_flush "Archive_SetFlushCallbacks"(Handle, &'static FlushCallbacks, Handle) -> c_int;
        set_serial "Archive_SetSerialCollectiveCallbacks"(Handle) -> c_int;
        set_creator "Archive_SetCreator"(Handle, Text) -> c_int;
        open_event_files "Archive_OpenEvtFiles"(Handle) -> c_int;
        close_event_files "Archive_CloseEvtFiles"(Handle) -> c_int;
        event_writer "Archive_GetEvtWriter"(Handle, u64) -> Handle;
        count_events "EvtWriter_GetNumberOfEvents"(Handle, &mut u64) -> c_int;
        close_event_writer "Archive_CloseEvtWriter"(Handle, Handle) -> c_int;
        open_local_files "Archive_OpenDefFiles"(Handle) -> c_int;
        close_local_files "Archive_CloseDefFiles"(Handle) -> c_int;
        local_writer "Archive_GetDefWriter"(Handle, u64) -> Handle;
        close_local_writer "Archive_CloseDefWriter"(Handle, Handle) -> c_int;
        global_writer "Archive_GetGlobalDefWriter"(Handle) -> Handle;
        write_string "GlobalDefWriter_WriteString"(Handle, u32, Text) -> c_int;
        write_group "GlobalDefWriter_WriteGroup"(Handle, u32, u32, u8, u8, u32, u32, *const u64) -> c_int;
    }
    events {
        enter "Enter"(region: u32);
        leave "Leave"(region: u32);
        send "MpiSend"(receiver: u32, comm: u32, tag: u32, bytes: u64);
        isend "MpiIsend"(receiver: u32, comm: u32, tag: u32, bytes: u64, request: u64);
        isend_complete "MpiIsendComplete"(request: u64);
        recv "MpiRecv"(sender: u32, comm: u32, tag: u32, bytes: u64);
        irecv_request "MpiIrecvRequest"(request: u64);
        irecv "MpiIrecv"(sender: u32, comm: u32, tag: u32, bytes: u64, request: u64);
        collective_begin "MpiCollectiveBegin"();
        collective_end "MpiCollectiveEnd"(operation: u8, comm: u32, root: u32, sent: u64, received: u64);
        collective_request "NonBlockingCollectiveRequest"(request: u64);
        collective_complete "NonBlockingCollectiveComplete"(operation: u8, comm: u32, root: u32, sent: u64, received: u64, request: u64);
    }
    definitions {
        clock "ClockProperties"(per_second: u64, offset: u64, length: u64, unix_ns: u64);
        region "Region"(id: u32, name: u32, canonical: u32, description: u32, role: u8, paradigm: u8, flags: u32, file: u32, first_line: u32, last_line: u32);
        tree_node "SystemTreeNode"(id: u32, name: u32, class: u32, parent: u32);
        location_group "LocationGroup"(id: u32, name: u32, kind: u8, node: u32, creator: u32);
        location "Location"(id: u64, name: u32, kind: u8, events: u64, group: u32);
        comm "Comm"(id: u32, name: u32, group: u32, parent: u32, flags: u32);
    }
}

/// Loads the library.
pub(super) fn load() -> Result<Library> {
    NAMES.iter().find_map(|name| Library::open(name).ok()).context(
        "OTF2 export needs libotf2 3.0 or later, which was not found; load its module or add it to LD_LIBRARY_PATH \
         (Debian has it as libopen-trace-format2-10)",
    )
}

impl Library {
    fn check(&self, code: c_int) -> Result<()> {
        if code != 0 {
            // SAFETY: the function returns a static string for any code.
            let cause = unsafe { CStr::from_ptr((self.describe_error)(code)) };
            bail!("libotf2: {}", cause.to_string_lossy());
        }
        Ok(())
    }
}

fn not_null(handle: Handle) -> Result<Handle> {
    ensure!(!handle.is_null(), "libotf2 cannot open its files");
    Ok(handle)
}

/// An archive that is open for writing.
pub(super) struct Archive<'a>(&'a Library, Handle);
/// Writes the events of one location, which is a thread.
pub(super) struct EventWriter<'a>(&'a Library, Handle);
/// Writes the archive's definitions.
pub(super) struct DefinitionWriter<'a>(&'a Library, Handle);

impl<'a> Archive<'a> {
    pub(super) fn create(library: &'a Library, folder: &Path, name: &str) -> Result<Self> {
        const WRITE: u8 = 0;
        const POSIX: u8 = 1;
        const UNCOMPRESSED: u8 = 1;
        /// A record must fit into a chunk, and a group has a number for each rank. The second is the greatest that is allowed.
        const CHUNK_BYTES: [u64; 2] = [1 << 20, 16 << 20];
        extern "C" fn always_flush() -> u8 {
            1
        }
        static FLUSH: FlushCallbacks = FlushCallbacks { before: always_flush, after: None };
        let [folder, name] = [CString::new(folder.as_os_str().as_bytes())?, CString::new(name)?];
        // SAFETY: the texts are C strings, the callbacks are static and ignore their arguments, and the archive is not null.
        unsafe {
            let archive = not_null((library.open)(
                folder.as_ptr(),
                name.as_ptr(),
                WRITE,
                CHUNK_BYTES[0],
                CHUNK_BYTES[1],
                POSIX,
                UNCOMPRESSED,
            ))?;
            library.check((library.set_flush)(archive, &FLUSH, null_mut()))?;
            library.check((library.set_serial)(archive))?;
            library.check((library.set_creator)(archive, c"rankscope".as_ptr()))?;
            library.check((library.open_event_files)(archive))?;
            library.check((library.open_local_files)(archive))?;
            Ok(Self(library, archive))
        }
    }

    /// Lets `write` write the events of a location, and returns their number. Readers expect a file of definitions for each
    /// location too, which stays empty.
    pub(super) fn with_location(
        &self,
        id: u64,
        write: impl FnOnce(&EventWriter<'_>) -> Result<()>,
    ) -> Result<u64> {
        let (&Self(library, archive), mut count) = (self, 0);
        // SAFETY: the archive and its files are open, and each writer is used only until it is closed.
        unsafe {
            let writer = EventWriter(library, not_null((library.event_writer)(archive, id))?);
            write(&writer)?;
            library.check((library.count_events)(writer.1, &mut count))?;
            library.check((library.close_event_writer)(archive, writer.1))?;
            library.check((library.close_local_writer)(
                archive,
                not_null((library.local_writer)(archive, id))?,
            ))?;
        }
        Ok(count)
    }

    pub(super) fn definitions(&self) -> Result<DefinitionWriter<'_>> {
        // SAFETY: the archive is open, and cannot be closed while the writer borrows it.
        Ok(DefinitionWriter(self.0, not_null(unsafe { (self.0.global_writer)(self.1) })?))
    }

    pub(super) fn close(self) -> Result<()> {
        let Self(library, archive) = self;
        // SAFETY: the archive is open until the last of these, and no writer is left.
        [library.close_event_files, library.close_local_files, library.close]
            .iter()
            .try_for_each(|close| library.check(unsafe { close(archive) }))
    }
}

impl DefinitionWriter<'_> {
    pub(super) fn string(&self, id: u32, text: &str) -> Result<()> {
        let text = CString::new(text)?;
        // SAFETY: the writer is open, and the text is a C string.
        self.0.check(unsafe { (self.0.write_string)(self.1, id, text.as_ptr()) })
    }

    pub(super) fn group(&self, id: u32, name: u32, kind: u8, paradigm: u8, members: &[u64]) -> Result<()> {
        // SAFETY: the writer is open, and the count is that of `members`.
        self.0.check(unsafe {
            (self.0.write_group)(self.1, id, name, kind, paradigm, 0, members.len() as u32, members.as_ptr())
        })
    }
}
