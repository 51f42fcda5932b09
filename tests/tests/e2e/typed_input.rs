//! Commands as users really type them, and the warnings that they must get.
