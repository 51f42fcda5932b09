//! The run's topology file, read where no rank waits for it.

use std::path::PathBuf;
use std::time::Duration;

use rankscope_model::record::{Record, Warning};

/// The recording waits this long for the file, while the ranks go on.
const READ_TIMEOUT: Duration = Duration::from_secs(5);

/// The record of the network, or of a warning from `rank`.
pub(crate) fn record(path: PathBuf, rank: u32) -> Vec<u8> {
    let (sender, result) = crossbeam_channel::bounded(1);
    let name = path.display().to_string();
    // If the thread cannot start, the channel closes, and that is reported below.
    let _ = std::thread::Builder::new().spawn(move || {
        let _ = sender.send(rankscope_topology::read(&path).map_err(|error| error.to_string()));
    });
    let network = result
        .recv_timeout(READ_TIMEOUT)
        .unwrap_or_else(|_| Err(format!("{name} could not be read in {READ_TIMEOUT:?}")));
    let mut bytes = Vec::new();
    let encoded = network.and_then(|network| {
        rankscope_format::encode(&Record::Network(network), &mut bytes)
            .map_err(|error| format!("{name} {error}"))
    });
    if let Err(error) = encoded {
        let text = format!("{error}; the run goes on without its switches");
        // A warning is far below the size of a record, which is all that can fail.
        let _ = rankscope_format::encode(
            &Record::Warning(Warning { rank, cause: "topology".into(), text }),
            &mut bytes,
        );
    }
    bytes
}
