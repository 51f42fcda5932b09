//! Lists and reads a node's NVIDIA GPUs through NVML, which creates no CUDA context. Any call here may hang.
//!
//! A GPU in MIG mode is split into *instances*, which programs see as GPUs of their own.

use std::ffi::{CStr, OsStr};
use std::os::unix::ffi::OsStrExt;

use nvml_wrapper::bitmasks::device::ThrottleReasons;
use nvml_wrapper::enum_wrappers::device::Clock;
use nvml_wrapper::enums::device::UsedGpuMemory;
use nvml_wrapper::{Device as Handle, Nvml};
use rankscope_log::OrLog;
use rankscope_model::gpu_load::GpuGauges;

use crate::machine::gpus::GpuAddress;

const LIBRARY: &CStr = c"libnvidia-ml.so.1";
const THERMAL: ThrottleReasons =
    ThrottleReasons::SW_THERMAL_SLOWDOWN.union(ThrottleReasons::HW_THERMAL_SLOWDOWN);
/// The other reasons, such as an idle GPU or a clock that was set on purpose, are no fault.
const THROTTLED: ThrottleReasons = THERMAL
    .union(ThrottleReasons::SW_POWER_CAP)
    .union(ThrottleReasons::HW_SLOWDOWN)
    .union(ThrottleReasons::HW_POWER_BRAKE_SLOWDOWN);

/// What identifies a GPU or an instance.
#[derive(Clone, Debug, Default)]
pub(super) struct Identity {
    pub address: GpuAddress,
    pub model: String,
    /// For an instance, the position of its GPU in the list, and its own number there.
    pub instance_of: Option<(usize, u32)>,
}

/// A process that has a context on a device.
#[derive(Clone, Copy)]
pub(super) struct Process {
    pub id: u32,
    /// It is 0 if NVML does not know it.
    pub memory_bytes: u64,
}

pub(super) struct Reading {
    pub gauges: GpuGauges,
    /// It is `None` if they are not known, or belong to the instances.
    pub processes: Option<Vec<Process>>,
}

/// The node's GPUs in the order of their PCI addresses, followed by their instances.
pub(super) struct Devices {
    pub identities: Vec<Identity>,
    handles: Vec<Handle<'static>>,
    max_clocks: Vec<Option<u32>>,
}

/// Returns whether NVML is installed. It loads the library, which does not yet talk to the driver.
pub(super) fn is_installed() -> bool {
    // SAFETY: the name is a C string. The error is taken, so that the program's own `dlerror` does not find it.
    unsafe { !libc::dlopen(LIBRARY.as_ptr(), libc::RTLD_LAZY).is_null() || libc::dlerror().is_null() }
}

impl Devices {
    /// Returns `None` if NVML cannot start, as on a node that has the library but no GPU.
    pub(super) fn open() -> Option<Self> {
        // NVML is never shut down, because that could run into the program's exit.
        let nvml =
            Nvml::builder().lib_path(OsStr::from_bytes(LIBRARY.to_bytes())).init().or_log("start NVML")?;
        let nvml: &'static Nvml = Box::leak(Box::new(nvml));
        let gpus = 0..nvml.device_count().or_log("count the GPUs")?;
        let mut all = Vec::from_iter(
            gpus.filter_map(|at| Some((nvml.device_by_index(at).or_log("open a GPU")?, None))),
        );
        for at in 0..all.len() {
            let is_split = all[at].0.mig_mode().is_ok_and(|mode| mode.current == 1);
            for number in 0..if is_split { all[at].0.mig_device_count().unwrap_or(0) } else { 0 } {
                // The count is that of the possible instances, so most numbers fail.
                let instance = all[at].0.mig_device_by_index(number);
                all.extend(instance.map(|handle| (handle, Some((at, number)))));
            }
        }
        let identify = |(handle, instance_of): &(Handle<'_>, Option<_>)| {
            let pci =
                instance_of.is_none().then(|| handle.pci_info().or_log("read a GPU's address")).flatten();
            let address =
                GpuAddress { pci: pci.map(|it| [it.domain, it.bus, it.device]), uuid: handle.uuid().ok() };
            Identity { address, model: handle.name().unwrap_or_default(), instance_of: *instance_of }
        };
        Some(Self {
            identities: all.iter().map(identify).collect(),
            max_clocks: all.iter().map(|(handle, _)| handle.max_clock_info(Clock::SM).ok()).collect(),
            handles: all.into_iter().map(|(handle, _)| handle).collect(),
        })
    }

    /// Reads the device at this position. A field that fails is left out, as devices differ in what they support.
    pub(super) fn read(&self, at: usize) -> Reading {
        // An instance runs at the clock of its GPU.
        let gpu = self.identities[at].instance_of.map_or(at, |(gpu, _)| gpu);
        let (handle, clock) =
            (&self.handles[at], self.handles[gpu].clock_info(Clock::SM).ok().map(f64::from));
        let lost =
            clock.zip(self.max_clocks[gpu]).map(|(now, max)| (100.0 * (1.0 - now / f64::from(max))).max(0.0));
        let reasons = self.handles[gpu].current_throttle_reasons().ok();
        let lost_to =
            |causes| lost.zip(reasons).map(|(lost, now)| if now.intersects(causes) { lost } else { 0.0 });
        let gauges = GpuGauges {
            utilisation: handle.utilization_rates().ok().map(|rates| rates.gpu.into()),
            memory: handle.memory_info().ok().map(|memory| memory.used as f64),
            power: (gpu == at).then(|| handle.power_usage().ok()).flatten().map(|mw| f64::from(mw) / 1000.0),
            clock,
            throttling: lost_to(THROTTLED),
            thermal_throttling: lost_to(THERMAL),
            other_processes: None,
        };
        let is_split = self.identities.iter().any(|it| it.instance_of.is_some_and(|(gpu, _)| gpu == at));
        let processes =
            (!is_split).then(|| handle.running_compute_processes().ok()).flatten().map(|mut listed| {
                // Under the Multi-Process Service, the first list has only its server.
                listed.extend(handle.mps_running_compute_processes().unwrap_or_default());
                listed.sort_by_key(|process| process.pid);
                listed.dedup_by_key(|process| process.pid);
                let bytes = |memory| if let UsedGpuMemory::Used(bytes) = memory { bytes } else { 0 };
                listed
                    .into_iter()
                    .map(|it| Process { id: it.pid, memory_bytes: bytes(it.used_gpu_memory) })
                    .collect()
            });
        Reading { gauges, processes }
    }
}
