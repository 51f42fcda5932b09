//! Finds a node's GPUs among the PCI devices that hwloc lists, so that no vendor's library has to be started.

use hwlocality::Topology;
use hwlocality::object::TopologyObject;
use hwlocality::object::attributes::ObjectAttributes;
use hwlocality::object::types::ObjectType;
use rankscope_model::machine::Gpu;

use crate::machine::cpu_set::cpus;

const AMD: u16 = 0x1002;
/// The PCI IDs of GPU vendors. In a server, other vendors' display adapters belong to management controllers.
const VENDORS: [(u16, &str); 3] = [(0x10de, "NVIDIA"), (AMD, "AMD"), (0x8086, "Intel")];
const DISPLAY_CLASS: u16 = 0x03;
/// The PCI class of AMD's newer Instinct cards.
const ACCELERATOR_CLASS: u16 = 0x12;
/// The prefixes of the device names that GPU runtimes give. Only a topology from an XML file has such devices.
const RUNTIMES: [&str; 3] = ["cuda", "rsmi", "ze"];

/// What tells which of a vendor's devices a GPU is.
#[derive(Clone, Debug, Default)]
pub(crate) struct GpuAddress {
    /// The PCI domain, bus and device.
    pub(crate) pci: Option<[u32; 3]>,
    pub(crate) uuid: Option<String>,
}

impl GpuAddress {
    /// Whether both have the same PCI address or the same UUID.
    pub(crate) fn is_same(&self, other: &Self) -> bool {
        (self.pci.is_some() && self.pci == other.pci) || (self.uuid.is_some() && self.uuid == other.uuid)
    }
}

pub(crate) fn find(topology: &Topology) -> Vec<(Gpu, GpuAddress)> {
    let devices = topology.objects_with_type(ObjectType::PCIDevice);
    let gpus = devices.filter_map(|device| Some((device, maker_and_id(device)?)));
    let gpu = |(index, (device, maker_and_id)): (usize, (&TopologyObject, String))| {
        let mut names = device.io_children().filter_map(|child| child.name()?.to_str().ok());
        let name = names.find(|name| RUNTIMES.iter().any(|runtime| name.starts_with(runtime)));
        let model =
            device.io_children().find_map(|child| child.info("GPUModel")).or(device.info("PCIDevice"));
        let near = device.first_non_io_ancestor().and_then(TopologyObject::cpuset);
        let pci = match device.attributes() {
            Some(ObjectAttributes::PCIDevice(pci)) => {
                Some([pci.domain().into(), pci.bus_id().into(), pci.bus_device().into()])
            }
            _ => None,
        };
        let uuid = device.io_children().find_map(|child| child.info("NVIDIAUUID"));
        let gpu = Gpu {
            name: name.map_or(format!("gpu{index}"), String::from),
            model: model.map_or(maker_and_id, |model| model.to_string_lossy().into_owned()),
            cpus: near.map(|set| cpus(&set)).unwrap_or_default(),
        };
        (gpu, GpuAddress { pci, uuid: uuid.map(|uuid| uuid.to_string_lossy().into()) })
    };
    gpus.enumerate().map(gpu).collect()
}

/// Returns a description such as `NVIDIA 10de:2330`, or `None` if the device is not a GPU.
fn maker_and_id(device: &TopologyObject) -> Option<String> {
    let Some(ObjectAttributes::PCIDevice(pci)) = device.attributes() else { return None };
    let &(vendor, maker) = VENDORS.iter().find(|(id, _)| *id == pci.vendor_id())?;
    let class = pci.class_id() >> 8;
    let is_gpu = class == DISPLAY_CLASS || (class == ACCELERATOR_CLASS && vendor == AMD);
    is_gpu.then(|| format!("{maker} {vendor:04x}:{:04x}", pci.device_id()))
}
