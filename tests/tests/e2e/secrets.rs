//! Secrets in the command line stay in the rank.
