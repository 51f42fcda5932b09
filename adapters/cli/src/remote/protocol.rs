//! What `rankscope view HOST:DIR` and `rankscope serve` send each other through ssh.
//!
//! The server prints a greeting line: [`GREETING`], the number of the segment (the file of one launch), and a
//! checksum that identifies the recording. It then sends the recording's records, byte for byte, from the offset
//! that the client asked for. The client sends one steering request per line, and an empty line as a heartbeat.

/// The first word of the greeting. Its number must change whenever the protocol does.
pub(crate) const GREETING: &str = "rankscope-serve-2";
/// Sent once, after the records that existed when the client connected. No valid record has these bytes.
pub(crate) const CAUGHT_UP: [u8; 10] = [0; _];
