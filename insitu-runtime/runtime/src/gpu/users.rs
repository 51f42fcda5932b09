//! Decides which of a node's GPUs the job may use, and which ranks use each.
//!
//! Devices are given by their position in NVML's list. An *instance* is a part of a GPU in MIG mode.

use super::nvml::{Identity, Process};

/// What a rank has told its node's leader about itself.
#[derive(Default)]
pub(super) struct RankProcess {
    pub rank: u32,
    pub id: u32,
    /// The value of `CUDA_VISIBLE_DEVICES`, if it is set.
    pub visible: Option<String>,
    /// Whether `CUDA_DEVICE_ORDER` is `PCI_BUS_ID`.
    pub has_pci_order: bool,
}

/// The ranks on one device, and the number of other processes there.
#[derive(Debug, Default, PartialEq)]
pub(super) struct Users {
    pub ranks: Vec<u32>,
    pub others: usize,
}

impl RankProcess {
    /// Returns the devices that CUDA shows to the rank. As for CUDA, the list ends at its first entry that names none.
    pub(super) fn visible_devices(&self, devices: &[Identity]) -> Vec<usize> {
        let Some(list) = &self.visible else { return (0..devices.len()).collect() };
        let gpus = || devices.iter().filter(|device| device.instance_of.is_none());
        // By default CUDA puts the fastest GPU first, which is NVML's order only among equal ones.
        let has_numbers = self.has_pci_order || gpus().all(|gpu| gpu.model == devices[0].model);
        let find = |entry: &str| match entry.parse::<usize>() {
            Ok(number) => (has_numbers && number < gpus().count()).then_some(number),
            Err(_) if entry.starts_with("GPU-") || entry.starts_with("MIG-") => devices
                .iter()
                .position(|it| it.address.uuid.as_ref().is_some_and(|uuid| uuid.starts_with(entry))),
            Err(_) => None,
        };
        let named = Vec::from_iter(list.split(',').map(str::trim).map_while(find));
        let is_named = |&at: &usize| {
            named.contains(&at) || devices[at].instance_of.is_some_and(|(gpu, _)| named.contains(&gpu))
        };
        (0..devices.len()).filter(is_named).collect()
    }
}

/// Returns the users of each device, given the `processes` on each. `has_own_ids` says that the ranks are in a PID
/// namespace, where NVML may know them by other IDs.
pub(super) fn find(
    ranks: &[RankProcess],
    devices: &[Identity],
    processes: &[&[Process]],
    has_own_ids: bool,
) -> Vec<Users> {
    let mut users =
        Vec::from_iter(processes.iter().map(|listed| Users { ranks: Vec::new(), others: listed.len() }));
    for rank in ranks {
        let held =
            processes.iter().map(|listed| Some(listed.iter().find(|it| it.id == rank.id)?.memory_bytes));
        let most = held.clone().flatten().max().unwrap_or(0);
        for (users, bytes) in users.iter_mut().zip(held).filter_map(|(users, bytes)| Some((users, bytes?))) {
            users.others = users.others.saturating_sub(1);
            // A stray context, which many programs leave on the first GPU, has little memory.
            users.ranks.extend((bytes >= most / 2).then_some(rank.rank));
        }
    }
    if has_own_ids && users.iter().all(|users| users.ranks.is_empty()) {
        for (at, users) in users.iter_mut().enumerate() {
            let confined =
                ranks.iter().filter(|it| it.visible.is_some() && it.visible_devices(devices) == [at]);
            let confined = Vec::from_iter(confined.map(|it| it.rank));
            if let Some(others) = users.others.checked_sub(confined.len()) {
                *users = Users { ranks: confined, others };
            }
        }
    }
    users
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::machine::gpus::GpuAddress;

    fn device(uuid: &str, model: &str, instance_of: Option<(usize, u32)>) -> Identity {
        Identity {
            address: GpuAddress { pci: None, uuid: Some(uuid.into()) },
            model: model.into(),
            instance_of,
        }
    }

    fn rank(rank: u32, visible: &str) -> RankProcess {
        RankProcess { rank, id: 100 + rank, visible: Some(visible.into()), has_pci_order: false }
    }

    #[test]
    fn the_variable_is_read_as_cuda_reads_it() {
        let mut devices = [("GPU-aa", None), ("GPU-bb", None), ("GPU-cc", None), ("MIG-dd", Some((2, 0)))]
            .map(|(uuid, instance_of)| device(uuid, "H100", instance_of));
        for (list, visible) in [
            ("1, 0", &[0, 1][..]),
            ("", &[]),
            ("0,-1,1", &[0]),
            ("3", &[]),
            ("GPU-b", &[1]),
            ("MIG-dd", &[3]),
            ("2", &[2, 3]),
        ] {
            assert_eq!(rank(0, list).visible_devices(&devices), visible, "{list}");
        }
        devices[0].model = "T400".into();
        assert_eq!(rank(0, "0").visible_devices(&devices), [0; 0]);
        assert_eq!(RankProcess { has_pci_order: true, ..rank(0, "0") }.visible_devices(&devices), [0]);
    }

    #[test]
    fn ranks_are_found_by_their_ids_or_in_a_container_by_their_one_visible_gpu() {
        let (devices, ranks) =
            (["GPU-a", "GPU-b"].map(|it| device(it, "H100", None)), [rank(0, "0"), rank(1, "1")]);
        let process = |id, memory_bytes| Process { id, memory_bytes };
        let found = |first: &[Process], second: &[Process], has_own_ids| {
            Vec::from_iter(
                find(&ranks, &devices, &[first, second], has_own_ids)
                    .into_iter()
                    .map(|it| (it.ranks, it.others)),
            )
        };
        let with_stray_context = [process(100, 900), process(101, 30), process(7, 5)];
        assert_eq!(found(&with_stray_context, &[process(101, 900)], true), [(vec![0], 1), (vec![1], 0)]);
        assert_eq!(found(&[process(7, 1)], &[], true), [(vec![0], 0), (vec![], 0)]);
        assert_eq!(found(&[process(7, 1)], &[], false), [(vec![], 1), (vec![], 0)]);
    }
}
