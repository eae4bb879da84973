//! The settings that come from the environment.

use super::seconds;
use crate::Failure;
use outboard_engine_cpu::Vectors;
use std::path::PathBuf;
use std::time::Duration;

fn variable(name: &str) -> Option<String> {
    std::env::var_os(name).filter(|value| !value.is_empty()).map(|value| value.to_string_lossy().into())
}

pub fn is_patient() -> bool {
    variable("OUTBOARD_PATIENT").is_some_and(|value| value != "0")
}

/// How long an engine may be silent before its call runs here.
pub fn link_timeout() -> Result<Duration, String> {
    let usual = Duration::from_secs(if is_patient() { 30 } else { 2 });
    variable("OUTBOARD_LINK_TIMEOUT").map_or(Ok(usual), |value| {
        seconds(&value).map_err(|why| format!("OUTBOARD_LINK_TIMEOUT is in seconds, and {why}"))
    })
}

/// Outboard's own folder among the user's settings.
pub fn config_folder() -> Option<PathBuf> {
    let set = |name: &str| std::env::var_os(name).map(PathBuf::from).filter(|path| path.is_absolute());
    Some(set("XDG_CONFIG_HOME").or_else(|| Some(set("HOME")?.join(".config")))?.join("outboard"))
}

pub fn threads(chosen: Option<u16>) -> usize {
    chosen.map_or_else(|| std::thread::available_parallelism().map_or(1, usize::from), usize::from)
}

/// The fewest operations that are worth a launch.
pub fn least_work() -> Result<u64, Failure> {
    const DEFAULT: u64 = 40_000;
    let parse = |value: String| {
        value.parse().map_err(|_| format!("OUTBOARD_LEAST_WORK must be a whole number, not `{value}`").into())
    };
    variable("OUTBOARD_LEAST_WORK").map_or(Ok(DEFAULT), parse)
}

/// The widest vectors that the processor has and the user allows.
pub fn vectors() -> Result<Vectors, Failure> {
    let Some(wanted) = variable("OUTBOARD_VECTORS") else { return Ok(Vectors::widest()) };
    let named = Vectors::ALL
        .into_iter()
        .find(|vectors| vectors.name().replace('-', "").eq_ignore_ascii_case(&wanted.replace('-', "")));
    Ok(named
        .ok_or_else(|| format!("OUTBOARD_VECTORS must be sse2, avx2 or avx512, not `{wanted}`"))?
        .min(Vectors::widest()))
}
