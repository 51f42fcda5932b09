mod cutter;
mod owned_patches;
mod rate_limiter;

pub use self::cutter::FrameCutter;
pub use self::owned_patches::OwnedPatches;
pub use self::rate_limiter::{FrameRateLimiter, boundary_after};
