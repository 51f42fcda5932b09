//! Chooses the wgpu adapter (a GPU and its driver) that draws a window or an image.
//!
//! By default only a GPU that belongs to this job is chosen. If there is none, the caller uses the CPU
//! rasteriser, which is several times quicker than a software driver.

use rankscope_config::options::Graphics;
use wgpu::{Adapter, Backend, Backends, DeviceType, Instance, InstanceDescriptor, Surface};

use super::allocation::{Allocation, Device};
use crate::Error;

/// Loads the graphics drivers. Returns `None`, and loads nothing, if it is already certain that the CPU will
/// draw.
pub(crate) fn instance(graphics: &Graphics, descriptor: InstanceDescriptor) -> Option<Instance> {
    let allocation = Allocation::from_environment();
    let backends = match graphics {
        Graphics::Cpu => return None,
        Graphics::Auto if allocation.is_empty() || !has_gpu_device_file() => return None,
        // OpenGL opens the node's first GPU when it starts, and does not say which that is. It may be another
        // job's, so only Vulkan is loaded.
        Graphics::Auto if !allocation.is_unrestricted() => Backends::VULKAN,
        Graphics::Auto | Graphics::Named(_) => Backends::all(),
    };
    Some(load(InstanceDescriptor { backends, ..descriptor }))
}

/// Creates the instance without validation layers, which are slow and write to standard output. The variable
/// `WGPU_VALIDATION` turns them on.
fn load(descriptor: InstanceDescriptor) -> Instance {
    Instance::new(InstanceDescriptor { flags: wgpu::InstanceFlags::empty(), ..descriptor }.with_env())
}

/// Whether the kernel offers a GPU: through DRM, NVIDIA's driver or WSL. If not, all adapters are software.
fn has_gpu_device_file() -> bool {
    // A machine without DRM devices has no such folder, so a failure to list it is no error.
    let drm = std::fs::read_dir("/dev/dri").into_iter().flatten().flatten();
    drm.into_iter().any(|entry| entry.file_name().as_encoded_bytes().starts_with(b"renderD"))
        || ["/dev/nvidiactl", "/dev/dxg"].iter().any(|path| std::path::Path::new(path).exists())
}

fn is_software(adapter: &Adapter) -> bool {
    adapter.get_info().device_type == DeviceType::Cpu
}

/// Names an adapter and its API, as in `NVIDIA A100 through vulkan`.
fn describe(adapter: &Adapter) -> String {
    let info = adapter.get_info();
    format!("{} through {}", info.name, info.backend)
}

/// Lists all adapters, each with whether it is a GPU of this job. The job's GPUs come first, and among them
/// the integrated ones, which a simulation does not use.
fn all(instance: &Instance) -> Vec<(Adapter, bool)> {
    let adapters = pollster::block_on(instance.enumerate_adapters(Backends::all()));
    let vulkan_gpu = |adapter: &Adapter| {
        let info = adapter.get_info();
        let device = Device { vendor: info.vendor, model: info.device, pci_address: info.device_pci_bus_id };
        (info.backend == Backend::Vulkan && !is_software(adapter)).then_some(device)
    };
    let mut gpus: Vec<_> = adapters.iter().filter_map(vulkan_gpu).collect();
    // Two installed drivers may each list the same GPU.
    gpus.sort_by(|a, b| a.pci_address.cmp(&b.pci_address));
    gpus.dedup_by(|a, b| !a.pci_address.is_empty() && a.pci_address == b.pci_address);
    let allocation = Allocation::from_environment();
    let is_own = |adapter: &Adapter| match vulkan_gpu(adapter) {
        Some(gpu) => allocation.includes(&gpu, &gpus),
        None => allocation.is_unrestricted() && !is_software(adapter),
    };
    let mut adapters: Vec<_> =
        adapters.into_iter().map(|adapter| (adapter.clone(), is_own(&adapter))).collect();
    adapters.sort_by_key(|(adapter, is_own)| {
        (!is_own, is_software(adapter), adapter.get_info().device_type != DeviceType::IntegratedGpu)
    });
    adapters
}

/// Returns the adapter that `graphics` asks for, or `None` if the CPU is to draw. If `surface` is given, only
/// adapters that can draw on it count. Fails if `graphics` names an adapter that does not exist.
pub(crate) fn choose(
    instance: &Instance,
    surface: Option<&Surface<'_>>,
    graphics: &Graphics,
) -> Result<Option<Adapter>, Error> {
    let can_draw = |adapter: &Adapter| surface.is_none_or(|surface| adapter.is_surface_supported(surface));
    let adapters = all(instance).into_iter();
    match graphics {
        Graphics::Named(words) => named(adapters.map(|it| it.0).filter(can_draw).collect(), words).map(Some),
        _ => Ok(adapters.filter_map(|(adapter, is_own)| is_own.then_some(adapter)).find(can_draw)),
    }
}

/// Finds the first adapter whose API is `words`, or whose name contains it.
fn named(adapters: Vec<Adapter>, words: &str) -> Result<Adapter, Error> {
    let names: Vec<String> = adapters.iter().map(describe).collect();
    let is_named = |adapter: &Adapter| {
        let info = adapter.get_info();
        info.backend.to_str() == words
            || (!matches!(words, "gl" | "vulkan") && info.name.to_lowercase().contains(words))
    };
    let found = if names.is_empty() { "none".into() } else { names.join("; ") };
    adapters.into_iter().find(is_named).ok_or(Error::NoSuchAdapter { wanted: words.into(), found })
}

/// Chooses the adapter for drawing without a display. `None` means that the CPU draws.
pub(crate) fn for_images(graphics: &Graphics) -> Result<Option<Adapter>, Error> {
    let instance = instance(graphics, InstanceDescriptor::new_without_display_handle());
    instance.map_or(Ok(None), |instance| choose(&instance, None, graphics))
}

/// Returns the name of what draws images by default, and the names of all adapters.
pub fn describe_graphics() -> (String, Vec<String>) {
    let adapters = all(&load(InstanceDescriptor::new_without_display_handle()));
    let own = adapters.iter().find(|(_, is_own)| *is_own);
    let for_images = own.map_or("the CPU".into(), |(adapter, _)| describe(adapter));
    (for_images, adapters.iter().map(|(adapter, _)| describe(adapter)).collect())
}
