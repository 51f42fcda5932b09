//! `SLURM_TOPOLOGY_ADDR`: a node's switches and its name, joined by dots that the names may also hold.

use rankscope_model::limits::NAME_BYTES;

#[derive(Debug, PartialEq)]
pub struct SlurmAddress {
    /// From the root down.
    pub switches: Vec<String>,
    /// What Slurm calls the node.
    pub node: String,
}

impl SlurmAddress {
    /// `None` outside Slurm.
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
        // Failing its whole name, the node starts where its first label is, as in a qualified name.
        let label = host.split('.').next().unwrap_or(host);
        let node_at = slurm_name.as_deref().and_then(starts_at).or_else(|| starts_at(host));
        let node_at = node_at.or_else(|| pieces.iter().rposition(|piece| piece.eq_ignore_ascii_case(label)));
        let node_at = if levels == Some(0) { 0 } else { node_at.unwrap_or(pieces.len() - 1) };

        let mut switches = names(&pieces[..node_at], levels.unwrap_or(node_at));
        // A ring's or a torus's name is followed by the node's place in it.
        if pattern.is_some_and(|pattern| pattern.contains(':')) {
            switches.iter_mut().for_each(|name| name.truncate(name.find(':').unwrap_or(name.len())));
        }
        // A level on which the node has no switch is left empty.
        switches.retain(|name| !name.is_empty());
        Some(Self { switches, node: pieces[node_at..].join(".") })
    }
}

/// Joins pieces into one name for each level, or into a single name if there is no telling where they end.
fn names(pieces: &[&str], levels: usize) -> Vec<String> {
    let join = |name: &[&str]| name.join(".");
    if pieces.len() <= levels {
        return pieces.iter().map(|&piece| piece.into()).collect();
    }
    let by_numbers: Vec<_> =
        pieces.chunk_by(|_, next| next.starts_with(|c: char| c.is_ascii_digit() || c == '[')).collect();
    if by_numbers.len() == levels {
        return by_numbers.into_iter().map(join).collect();
    }
    let even: Vec<_> = pieces.chunks(pieces.len() / levels.max(1)).collect();
    let are_alike = even.iter().all(|name| name.first() == pieces.first())
        || even.iter().all(|name| name.last() == pieces.last());
    if even.len() == levels && are_alike {
        even.into_iter().map(join).collect()
    } else {
        vec![join(pieces).trim_matches('.').into()]
    }
}
