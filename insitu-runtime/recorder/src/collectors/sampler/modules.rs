//! The loaded programs and libraries, which are called *modules*, with what the unwinder needs of each.
//!
//! Their unwind tables are read where the loader has mapped them. So everything here that touches them takes a
//! [`LockedList`], which proves that no module can be unloaded meanwhile.

use std::hash::{DefaultHasher, Hash, Hasher};
use std::ops::Range;
use std::sync::Arc;

use framehop::{ExplicitModuleSectionInfo, MayAllocateDuringUnwind, Unwinder as _, UnwinderNative};
use gimli::{BaseAddresses, EhFrame, EhFrameHdr, NativeEndian, UnwindSection};
use rankscope_model::stack::{Location, Module, ModuleKey};
use rankscope_os::elf::{LockedList, Object};
use rankscope_os::{gpu_library, mpi_library};
use rustc_hash::FxHashMap;

use crate::code_address::locate;

/// The cache of functions' starts is emptied at this size.
const CACHED_STARTS: usize = 4096;

/// What a module means for a stack.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Role {
    Other,
    /// The C library, whose code starts every thread.
    CLibrary,
    Mpi,
    Python,
    GpuDriver,
    /// A library of rankscope's.
    Own,
    /// A Rust program that has rankscope built in.
    ProgramWithOwn,
}

/// A module's sections `.eh_frame_hdr` and `.eh_frame`. They are valid only while the module is loaded.
type UnwindTables = [&'static [u8]; 2];
type NativeUnwinder = UnwinderNative<&'static [u8], MayAllocateDuringUnwind>;

pub(super) struct LoadedModule {
    code: Range<u64>,
    load_bias: u64,
    tables: Option<UnwindTables>,
    pub role: Role,
    pub recorded: Arc<Module>,
    /// Whether it may have taken the addresses of another module since the last samples were read.
    is_in_doubt: bool,
}

#[derive(Default)]
pub(super) struct Modules {
    /// They are sorted by address.
    list: Vec<LoadedModule>,
    /// The loader's counts of loads and unloads when the list was made.
    counts: (u64, u64),
    unwinder: NativeUnwinder,
    starts: FxHashMap<u64, Option<u64>>,
}

/// Describes a file for the recording. `contents` tells different files of the same path apart.
pub(super) fn describe(path: String, build_id: Vec<u8>, contents: impl Hash) -> Arc<Module> {
    let mut hasher = DefaultHasher::new();
    (&path, &build_id, contents).hash(&mut hasher);
    Arc::new(Module { key: ModuleKey(hasher.finish()), path, build_id })
}

impl LoadedModule {
    fn new(object: &Object<'_>) -> Option<Self> {
        let code = object.code_range()?;
        let role = match () {
            () if object.has_rankscope() && object.is_program() => Role::ProgramWithOwn,
            () if object.has_rankscope() => Role::Own,
            () if mpi_library::identity(object).is_some() && !object.is_program() => Role::Mpi,
            () if object.lookup(c"_PyRuntime").is_some() && object.lookup(c"Py_GetVersion").is_some() => {
                Role::Python
            }
            () if matches!(
                object.soname().map(|it| it.to_bytes()),
                Some(b"libc.so.6" | b"libpthread.so.0")
            ) =>
            {
                Role::CLibrary
            }
            () if gpu_library::is_driver(object) => Role::GpuDriver,
            () => Role::Other,
        };
        // The kernel's own library has a name but no file.
        let path = Some(locate(code.start as usize).module).filter(|path| !path.is_empty());
        let (path, sizes) =
            (path.unwrap_or_else(|| object.name().into()), Vec::from_iter(object.segment_sizes()));
        let recorded = describe(path, object.build_id().unwrap_or_default().into(), sizes);
        Some(Self {
            code,
            load_bias: object.load_bias(),
            tables: unwind_tables(object),
            role,
            recorded,
            is_in_doubt: false,
        })
    }

    pub(super) fn location(&self, address: u64) -> Location {
        Location { module: self.recorded.key, offset: address.wrapping_sub(self.load_bias) }
    }

    fn for_unwinder(&self) -> framehop::Module<&'static [u8]> {
        let in_file = |bytes: &[u8]| {
            let start = (bytes.as_ptr() as u64).wrapping_sub(self.load_bias);
            start..start + bytes.len() as u64
        };
        let [index, frames] = [0, 1].map(|at| self.tables.map(|tables| tables[at]));
        let sections = ExplicitModuleSectionInfo {
            eh_frame_hdr_svma: index.map(in_file),
            eh_frame_hdr: index,
            eh_frame_svma: frames.map(in_file),
            eh_frame: frames,
            ..Default::default()
        };
        framehop::Module::new(String::new(), self.code.clone(), self.load_bias, sections)
    }

    fn function_start(&self, address: u64) -> Option<u64> {
        let [index, frames] = self.tables?;
        let bases = BaseAddresses::default()
            .set_eh_frame_hdr(index.as_ptr() as u64)
            .set_eh_frame(frames.as_ptr() as u64);
        let index = EhFrameHdr::new(index, NativeEndian).parse(&bases, 8).ok()?;
        let entry = index.table()?.fde_for_address(
            &EhFrame::new(frames, NativeEndian),
            &bases,
            address,
            EhFrame::cie_from_offset,
        );
        Some(entry.ok()?.initial_address())
    }
}

fn unwind_tables(object: &Object<'_>) -> Option<UnwindTables> {
    let address = object.unwind_index()?;
    let index = object.constant_bytes_from(address)?;
    let parsed = EhFrameHdr::new(index, NativeEndian)
        .parse(&BaseAddresses::default().set_eh_frame_hdr(address), 8)
        .ok()?;
    let frames = object.constant_bytes_from(parsed.eh_frame_ptr().direct().ok()?)?;
    // SAFETY: the tables are read only through `Current`, which drops them first if the module has been unloaded.
    Some([index, frames].map(|bytes| unsafe { std::slice::from_raw_parts(bytes.as_ptr(), bytes.len()) }))
}

impl Modules {
    /// Brings the modules up to date.
    pub(super) fn current<'a>(&'a mut self, locked: &'a LockedList) -> Current<'a> {
        self.list.iter_mut().for_each(|module| module.is_in_doubt = false);
        let (loads, unloads) = std::mem::replace(&mut self.counts, (locked.loads, locked.unloads));
        if (loads, unloads) != self.counts {
            let mut list = Vec::from_iter(locked.objects().iter().filter_map(LoadedModule::new));
            list.sort_by_key(|module| module.code.start);
            (self.unwinder, self.starts) = Default::default();
            for module in &mut list {
                let is_known =
                    self.list.iter().any(|old| old.code == module.code && old.recorded == module.recorded);
                module.is_in_doubt = !is_known && loads > 0 && unloads != locked.unloads;
                self.unwinder.add_module(module.for_unwinder());
            }
            self.list = list;
        }
        Current { list: &self.list, unwinder: &self.unwinder, starts: &mut self.starts }
    }
}

/// The modules, while none can be unloaded.
pub(super) struct Current<'a> {
    list: &'a [LoadedModule],
    pub unwinder: &'a NativeUnwinder,
    starts: &'a mut FxHashMap<u64, Option<u64>>,
}

impl<'a> Current<'a> {
    /// Returns the module whose code was at `address` when the samples were taken.
    pub(super) fn at(&self, address: u64) -> Option<&'a LoadedModule> {
        let before = self.list[..self.list.partition_point(|module| module.code.start <= address)].last();
        before.filter(|module| module.code.contains(&address) && !module.is_in_doubt)
    }

    /// Returns the first address of the function that holds `address`, according to the unwind tables.
    pub(super) fn function_start(&mut self, address: u64) -> Option<u64> {
        if self.starts.len() >= CACHED_STARTS {
            self.starts.clear();
        }
        let module = self.at(address)?;
        *self.starts.entry(address).or_insert_with(|| module.function_start(address))
    }
}
