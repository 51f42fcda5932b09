//! Decides which GPUs this process may draw on, from the variables that schedulers and users set.
//!
//! Vulkan and OpenGL ignore those variables, so on a shared node they also list other jobs' GPUs. Where the
//! job's own GPU cannot be told from the others, none is chosen, and the CPU draws.

use std::collections::BTreeMap;

const NVIDIA: u32 = 0x10de;
const AMD: u32 = 0x1002;
const INTEL: u32 = 0x8086;
/// The variables that list a process's GPUs, each with the PCI vendors whose runtimes obey it.
const DEVICE_LISTS: [(&str, &[u32]); 5] = [
    ("CUDA_VISIBLE_DEVICES", &[NVIDIA, AMD]),
    ("ROCR_VISIBLE_DEVICES", &[AMD]),
    ("HIP_VISIBLE_DEVICES", &[AMD]),
    ("GPU_DEVICE_ORDINAL", &[AMD]),
    ("ZE_AFFINITY_MASK", &[INTEL]),
];
/// Slurm, PBS, LSF, Flux, Grid Engine, Cobalt and OAR set one of these in a job.
const BATCH_JOB: [&str; 7] =
    ["SLURM_JOB_ID", "PBS_JOBID", "LSB_JOBID", "FLUX_JOB_ID", "SGE_O_WORKDIR", "COBALT_JOBID", "OAR_JOB_ID"];

/// A hardware GPU as a graphics driver lists it.
pub(crate) struct Device {
    pub(crate) vendor: u32,
    pub(crate) model: u32,
    /// The address, as in `0000:3b:00.0`. It is empty if the driver does not say.
    pub(crate) pci_address: String,
}

/// What this process's environment variables say about the GPUs that it may use.
pub(crate) struct Allocation {
    is_batch_job: bool,
    /// The GPU indices in each device list that is set, by the variable's name. An entry that is not an
    /// index, such as a UUID, ends its list.
    lists: BTreeMap<&'static str, Vec<usize>>,
    /// How many of the node's GPUs Slurm gave to the job.
    slurm_count: usize,
    /// Whether CUDA was told to number GPUs by PCI address. It does so anyway among GPUs of one model.
    is_pci_order: bool,
}

impl Allocation {
    pub(crate) fn from_environment() -> Self {
        Self::from_variables(|name| Some(std::env::var_os(name)?.to_string_lossy().into_owned()))
    }

    fn from_variables(variable: impl Fn(&str) -> Option<String>) -> Self {
        let indices = |text: String| text.split(',').map_while(|entry| entry.trim().parse().ok()).collect();
        let lists = DEVICE_LISTS.iter().filter_map(|&(name, _)| Some((name, indices(variable(name)?))));
        Self {
            is_batch_job: BATCH_JOB.iter().any(|name| variable(name).is_some()),
            lists: lists.collect(),
            slurm_count: variable("SLURM_GPUS_ON_NODE").and_then(|count| count.parse().ok()).unwrap_or(0),
            is_pci_order: variable("CUDA_DEVICE_ORDER").is_some_and(|order| order == "PCI_BUS_ID"),
        }
    }

    /// Whether nothing limits the process to some of the GPUs, as on a workstation.
    pub(crate) fn is_unrestricted(&self) -> bool {
        !self.is_batch_job && self.lists.is_empty()
    }

    /// Whether it is certain that the job has no GPU, so that no driver needs to be loaded.
    pub(crate) fn is_empty(&self) -> bool {
        self.is_batch_job && self.slurm_count == 0 && self.lists.values().all(Vec::is_empty)
    }

    /// Whether `device` is known to belong to the job. `all` has each GPU that the drivers list, once.
    pub(crate) fn includes(&self, device: &Device, all: &[Device]) -> bool {
        let peers: Vec<_> = all.iter().filter(|other| other.vendor == device.vendor).collect();
        // Slurm sets every vendor's variable to the same list, so a list does not say whose GPUs it means.
        if self.is_batch_job && peers.len() < all.len() {
            return false;
        }
        let obeyed = DEVICE_LISTS.iter().filter(|(_, vendors)| vendors.contains(&device.vendor));
        let lists: Vec<_> = obeyed.filter_map(|(name, _)| self.lists.get(name)).collect();
        if lists.is_empty() {
            return !self.is_batch_job || self.slurm_count >= peers.len();
        }
        // Only NVIDIA's indices follow the PCI addresses. ROCm has an order of its own, and Level Zero may
        // number the tiles of a card.
        let is_numbered_by_address = device.vendor == NVIDIA
            && peers.iter().all(|peer| !peer.pci_address.is_empty())
            && (self.is_pci_order || peers.iter().all(|peer| peer.model == device.model));
        let possible_indices = if is_numbered_by_address {
            let index = peers.iter().filter(|peer| peer.pci_address < device.pci_address).count();
            index..index + 1
        } else if device.vendor == INTEL && peers.len() > 1 {
            return false;
        } else {
            0..peers.len()
        };
        // The device is the job's only if every index that it could have is in every list.
        possible_indices.into_iter().all(|index| lists.iter().all(|list| list.contains(&index)))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn allocation(variables: &str) -> Allocation {
        Allocation::from_variables(|name| {
            variables.split(' ').find_map(|pair| Some(pair.strip_prefix(name)?.strip_prefix('=')?.into()))
        })
    }

    /// The PCI buses of the GPUs that may draw. Each GPU is a vendor, a model and a bus.
    fn usable(variables: &str, gpus: &[(u32, u32, u8)]) -> Vec<u8> {
        let device =
            |&(vendor, model, bus)| Device { vendor, model, pci_address: format!("0000:{bus:02x}:00.0") };
        let (all, allocation): (Vec<_>, _) = (gpus.iter().map(device).collect(), allocation(variables));
        gpus.iter().filter(|gpu| allocation.includes(&device(gpu), &all)).map(|gpu| gpu.2).collect()
    }

    #[test]
    fn only_a_gpu_that_is_known_to_be_the_jobs_may_draw() {
        // Drivers list GPUs in any order.
        let four = [(NVIDIA, 1, 0xc1), (NVIDIA, 1, 0x03), (NVIDIA, 1, 0x82), (NVIDIA, 1, 0x41)];
        let mixed_models = [(NVIDIA, 1, 1), (NVIDIA, 2, 2)];
        let laptop = [(INTEL, 1, 0), (NVIDIA, 1, 1)];
        let [amd, intel] = [AMD, INTEL].map(|vendor| [(vendor, 1, 1), (vendor, 1, 2)]);
        for (variables, gpus, expected) in [
            ("", &four[..], &[0xc1, 0x03, 0x82, 0x41][..]),
            ("CUDA_VISIBLE_DEVICES=2", &four, &[0x82]),
            ("SLURM_JOB_ID=7 CUDA_VISIBLE_DEVICES=1,3", &four, &[0xc1, 0x41]),
            ("SLURM_JOB_ID=7", &four, &[]),
            ("PBS_JOBID=7", &four, &[]),
            ("SLURM_JOB_ID=7 SLURM_GPUS_ON_NODE=2", &four, &[]),
            ("SLURM_JOB_ID=7 SLURM_GPUS_ON_NODE=2", &amd, &[1, 2]),
            // A cgroup hides the other jobs' GPUs, and the job's own is number 0.
            ("SLURM_JOB_ID=7 CUDA_VISIBLE_DEVICES=0", &four[2..3], &[0x82]),
            ("CUDA_VISIBLE_DEVICES=", &four, &[]),
            ("CUDA_VISIBLE_DEVICES=-1,0", &four, &[]),
            ("CUDA_VISIBLE_DEVICES=NoDevFiles", &four, &[]),
            ("CUDA_VISIBLE_DEVICES=GPU-8932f937", &four, &[]),
            ("CUDA_VISIBLE_DEVICES=1", &mixed_models, &[]),
            ("CUDA_VISIBLE_DEVICES=1 CUDA_DEVICE_ORDER=PCI_BUS_ID", &mixed_models, &[2]),
            ("CUDA_VISIBLE_DEVICES=", &laptop, &[0]),
            ("SLURM_JOB_ID=7 CUDA_VISIBLE_DEVICES=0 ZE_AFFINITY_MASK=0", &laptop, &[]),
            ("ROCR_VISIBLE_DEVICES=1", &amd, &[]),
            ("ROCR_VISIBLE_DEVICES=0,1", &amd, &[1, 2]),
            ("ROCR_VISIBLE_DEVICES=0,1 HIP_VISIBLE_DEVICES=0", &amd, &[]),
            ("SLURM_JOB_ID=7 ROCR_VISIBLE_DEVICES=0", &amd[1..], &[2]),
            ("ZE_AFFINITY_MASK=0,1", &intel, &[]),
            ("ZE_AFFINITY_MASK=0", &intel[..1], &[1]),
        ] {
            assert_eq!(usable(variables, gpus), expected, "{variables}");
        }
    }

    #[test]
    fn a_job_without_gpus_loads_no_driver() {
        assert!(allocation("SLURM_JOB_ID=7").is_empty());
        assert!(allocation("LSB_JOBID=7 CUDA_VISIBLE_DEVICES=NoDevFiles").is_empty());
        assert!(!allocation("SLURM_JOB_ID=7 CUDA_VISIBLE_DEVICES=3").is_empty());
        assert!(!allocation("").is_empty());
    }
}
