//! Parses `SLURM_TOPOLOGY_ADDR`, which gives a node's switches and its own name, as in `top.leaf3.node07`.
//!
//! The names may contain dots too, so the split uses the node's known names and `SLURM_TOPOLOGY_ADDR_PATTERN`,
//! which has one word for each level, as in `switch.switch.node`.

use rankscope_model::limits::NAME_BYTES;

/// A node's position in the network, according to Slurm.
#[derive(Debug, PartialEq)]
pub struct SlurmAddress {
    /// The names of the switches above the node, from the root down.
    pub switches: Vec<String>,
    /// Slurm's name for the node.
    pub node: String,
}

impl SlurmAddress {
    /// Reads the address of the node `host`. `variable` looks up a variable by name. Returns `None` outside Slurm.
    pub fn from_variables(host: &str, variable: impl Fn(&str) -> Option<String>) -> Option<Self> {
        let variable = |name| {
            variable(name)
                .map(|text| text.trim().to_owned())
                .filter(|text| (1..=16 * NAME_BYTES).contains(&text.len()))
        };
        let slurm_name = variable("SLURMD_NODENAME");
        let Some(address) = variable("SLURM_TOPOLOGY_ADDR") else {
            return slurm_name.map(|node| Self { switches: Vec::new(), node });
        };
        let pattern = variable("SLURM_TOPOLOGY_ADDR_PATTERN");
        let levels = pattern.as_ref().map(|pattern| pattern.matches('.').count());
        let pieces: Vec<&str> = address.split('.').collect();
        let starts_at = |name: &str| {
            let at = pieces.len().checked_sub(name.split('.').count())?;
            pieces[at..].join(".").eq_ignore_ascii_case(name).then_some(at)
        };
        // If the address does not end in a known name, the node starts at the first label of its host name.
        let label = host.split('.').next().unwrap_or(host);
        let node_at = slurm_name.as_deref().and_then(starts_at).or_else(|| starts_at(host));
        let node_at = node_at.or_else(|| pieces.iter().rposition(|piece| piece.eq_ignore_ascii_case(label)));
        let node_at = if levels == Some(0) { 0 } else { node_at.unwrap_or(pieces.len() - 1) };

        let mut switches = switch_names(&pieces[..node_at], levels.unwrap_or(node_at));
        // The name of a ring or a torus is followed by the node's coordinates in it, which are dropped.
        if pattern.is_some_and(|pattern| pattern.contains(':')) {
            switches.iter_mut().for_each(|name| name.truncate(name.find(':').unwrap_or(name.len())));
        }
        // A level on which the node has no switch is left empty.
        switches.retain(|name| !name.is_empty());
        Some(Self { switches, node: pieces[node_at..].join(".") })
    }
}

/// Joins dot-separated `pieces` into one name for each of `levels` levels, or into a single name if the split is
/// ambiguous.
fn switch_names(pieces: &[&str], levels: usize) -> Vec<String> {
    let join = |name: &[&str]| name.join(".");
    if pieces.len() <= levels {
        return pieces.iter().map(|&piece| piece.into()).collect();
    }
    // First try attaching each number to the piece before it, as in `sw.2.1`.
    let by_numbers: Vec<_> =
        pieces.chunk_by(|_, next| next.starts_with(|c: char| c.is_ascii_digit() || c == '[')).collect();
    if by_numbers.len() == levels {
        return by_numbers.into_iter().map(join).collect();
    }
    // Then try names of equal length that share their first or last piece, as in `top.dc` and `leaf.dc`.
    let even: Vec<_> = pieces.chunks(pieces.len() / levels.max(1)).collect();
    let are_alike = even.iter().all(|name| name.first() == pieces.first())
        || even.iter().all(|name| name.last() == pieces.last());
    if even.len() == levels && are_alike {
        even.into_iter().map(join).collect()
    } else {
        vec![join(pieces).trim_matches('.').into()]
    }
}
