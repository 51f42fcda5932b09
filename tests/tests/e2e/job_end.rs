//! What a job says at its end, and what the renderer costs it.
