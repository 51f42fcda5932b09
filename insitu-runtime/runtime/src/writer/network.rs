//! Reads the file that describes the cluster's switches, on a thread of its own so that no rank waits for it.

use std::path::PathBuf;
use std::time::Duration;

use rankscope_log::OrLog;
use rankscope_model::record::{Record, Warning};

/// The recording waits this long for the file, while the ranks go on.
const READ_TIMEOUT: Duration = Duration::from_secs(5);

/// Returns the encoded record of the network, or of a warning from `rank` if the file cannot be read in time.
pub(crate) fn record(path: PathBuf, rank: u32) -> Vec<u8> {
    let (sender, result) = crossbeam_channel::bounded(1);
    let name = path.display().to_string();
    // If the thread cannot start, the channel closes, and that is reported below.
    std::thread::Builder::new()
        .spawn(move || {
            // The receiver is gone if the time-out has passed.
            let _ = sender.send(rankscope_topology::read(&path).map_err(|error| error.to_string()));
        })
        .or_log("start the thread that reads the topology file");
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
        // Encoding fails only for a record that is too large, which a warning never is.
        let warning = Record::Warning(Warning { rank, cause: "topology".into(), text });
        rankscope_format::encode(&warning, &mut bytes).or_log("encode a warning");
    }
    bytes
}
