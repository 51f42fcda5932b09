//! A node's GPUs, told from its PCI devices, so that no vendor's library need be started.

use hwlocality::Topology;
use hwlocality::object::TopologyObject;
use hwlocality::object::attributes::ObjectAttributes;
use hwlocality::object::types::ObjectType;
use rankscope_model::machine::Gpu;

use crate::machine::cpu_set::cpus;

const AMD: u16 = 0x1002;
/// Other makers' display adapters, in a server, are the consoles of management controllers.
const VENDORS: [(u16, &str); 3] = [(0x10de, "NVIDIA"), (AMD, "AMD"), (0x8086, "Intel")];
const DISPLAY_CLASS: u16 = 0x03;
/// AMD's newer Instinct cards are of this class.
const ACCELERATOR_CLASS: u16 = 0x12;
/// Only a topology from an XML file has these backends' devices.
const RUNTIMES: [&str; 3] = ["cuda", "rsmi", "ze"];

pub(crate) fn find(topology: &Topology) -> Vec<Gpu> {
    let devices = topology.objects_with_type(ObjectType::PCIDevice);
    let gpus = devices.filter_map(|device| Some((device, maker_and_id(device)?)));
    let gpu = |(index, (device, maker_and_id)): (usize, (&TopologyObject, String))| {
        let mut names = device.io_children().filter_map(|child| child.name()?.to_str().ok());
        let name = names.find(|name| RUNTIMES.iter().any(|runtime| name.starts_with(runtime)));
        let model =
            device.io_children().find_map(|child| child.info("GPUModel")).or(device.info("PCIDevice"));
        let near = device.first_non_io_ancestor().and_then(TopologyObject::cpuset);
        Gpu {
            name: name.map_or(format!("gpu{index}"), String::from),
            model: model.map_or(maker_and_id, |model| model.to_string_lossy().into_owned()),
            cpus: near.map(|set| cpus(&set)).unwrap_or_default(),
        }
    };
    gpus.enumerate().map(gpu).collect()
}

/// As in `NVIDIA 10de:2330`, if the device is a GPU.
fn maker_and_id(device: &TopologyObject) -> Option<String> {
    let Some(ObjectAttributes::PCIDevice(pci)) = device.attributes() else { return None };
    let &(vendor, maker) = VENDORS.iter().find(|(id, _)| *id == pci.vendor_id())?;
    let class = pci.class_id() >> 8;
    let is_gpu = class == DISPLAY_CLASS || (class == ACCELERATOR_CLASS && vendor == AMD);
    is_gpu.then(|| format!("{maker} {vendor:04x}:{:04x}", pci.device_id()))
}
