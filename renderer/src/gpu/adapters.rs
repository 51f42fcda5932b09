//! Which adapter draws.

use rankscope_model::options::Graphics;
use wgpu::{Adapter, DeviceType, Instance, InstanceDescriptor, Surface};

use crate::Error;

/// Validation layers are left to `WGPU_VALIDATION`: they are slow, and talk on standard output.
pub fn instance(descriptor: InstanceDescriptor) -> Instance {
    Instance::new(InstanceDescriptor { flags: wgpu::InstanceFlags::empty(), ..descriptor }.with_env())
}

fn is_software(adapter: &Adapter) -> bool {
    adapter.get_info().device_type == DeviceType::Cpu
}

/// `NVIDIA A100 through vulkan`.
fn describe(adapter: &Adapter) -> String {
    let info = adapter.get_info();
    format!("{} through {}", info.name, info.backend)
}

/// Real GPUs come first, and of those, integrated ones, which a simulation does not use.
fn all(instance: &Instance) -> Vec<Adapter> {
    let mut adapters = pollster::block_on(instance.enumerate_adapters(wgpu::Backends::all()));
    adapters.sort_by_key(|it| (is_software(it), it.get_info().device_type != DeviceType::IntegratedGpu));
    adapters
}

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

/// `None` is our own rasteriser, which is several times quicker than a driver in software.
pub fn for_images(graphics: &Graphics) -> Result<Option<Adapter>, Error> {
    let adapters = || all(&instance(InstanceDescriptor::new_without_display_handle()));
    match graphics {
        Graphics::Cpu => Ok(None),
        Graphics::Auto => Ok(adapters().into_iter().find(|adapter| !is_software(adapter))),
        Graphics::Named(words) => named(adapters(), words).map(Some),
    }
}

pub fn for_window(instance: &Instance, surface: &Surface<'_>, graphics: &Graphics) -> Result<Adapter, Error> {
    let mut usable = all(instance).into_iter().filter(|adapter| adapter.is_surface_supported(surface));
    match graphics {
        Graphics::Auto => usable.next().ok_or(Error::NoAdapter),
        Graphics::Cpu => usable.find(is_software).ok_or(Error::NoAdapter),
        Graphics::Named(words) => named(usable.collect(), words),
    }
}

/// What images are drawn with by default, and the adapters that there are.
pub fn describe_graphics() -> (String, Vec<String>) {
    let adapters = all(&instance(InstanceDescriptor::new_without_display_handle()));
    let for_images = adapters.iter().find(|adapter| !is_software(adapter)).map_or("the CPU".into(), describe);
    (for_images, adapters.iter().map(describe).collect())
}
