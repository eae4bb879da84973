//! The settings that come from the environment.

use crate::InvalidVariable;
use crate::values::seconds;
use std::path::PathBuf;
use std::time::Duration;

/// A launch costs a few microseconds, in which the original does about this many operations.
const USUAL_LEAST_WORK: u64 = 40_000;

/// An empty value counts as none.
pub fn variable(name: &str) -> Option<String> {
    std::env::var_os(name).filter(|value| !value.is_empty()).map(|value| value.to_string_lossy().into())
}

pub fn is_patient() -> bool {
    variable("OUTBOARD_PATIENT").is_some_and(|value| value != "0")
}

/// How long an engine may be silent before its call runs here.
pub fn link_timeout() -> Result<Duration, InvalidVariable> {
    match variable("OUTBOARD_LINK_TIMEOUT") {
        Some(value) => seconds(&value).map_err(InvalidVariable::LinkTimeout),
        None => Ok(Duration::from_secs(if is_patient() { 30 } else { 2 })),
    }
}

/// Outboard's own folder among the user's settings.
pub fn config_folder() -> Option<PathBuf> {
    let set = |name: &str| std::env::var_os(name).map(PathBuf::from).filter(|path| path.is_absolute());
    Some(set("XDG_CONFIG_HOME").or_else(|| Some(set("HOME")?.join(".config")))?.join("outboard"))
}

/// The user's choice, or else the cores that affinity and quotas allow.
pub fn threads(chosen: Option<u16>) -> usize {
    chosen.map_or_else(|| std::thread::available_parallelism().map_or(1, usize::from), usize::from)
}

/// The fewest operations that are worth a launch.
pub fn least_work() -> Result<u64, InvalidVariable> {
    match variable("OUTBOARD_LEAST_WORK") {
        Some(value) => value.parse().map_err(|_| InvalidVariable::LeastWork(value)),
        None => Ok(USUAL_LEAST_WORK),
    }
}

/// For tests: the most iterations in a chunk, if every loop is to run with checks. Otherwise zero.
pub fn chunk_iterations() -> Result<u64, InvalidVariable> {
    variable("OUTBOARD_CHUNK_ITERATIONS")
        .map_or(Ok(0), |value| value.parse().map_err(|_| InvalidVariable::ChunkIterations(value)))
}
