//! Puts the agent, which this executable carries, where the dynamic loader can find it.

use crate::cache;
use outboard_runtime::supervise::{allows_execution, memory_file};
use std::ffi::OsString;
use std::fs::{self, File};
use std::io::Write;

pub const NAME: &str = concat!(env!("OUTBOARD_BUILD"), ".agent");
const AGENT: &[u8] = include_bytes!(concat!(env!("OUT_DIR"), "/agent.so"));

pub struct AgentFile {
    pub path: OsString,
    _memory: Option<File>,
}

impl AgentFile {
    /// A file in the cache outlives the launcher, which matters to daemons. Memory is the fallback.
    pub fn provide() -> Result<AgentFile, String> {
        if let Some(path) = in_cache() {
            return Ok(AgentFile { path, _memory: None });
        }
        let written =
            memory_file(c"outboard-agent").and_then(|(mut file, path)| file.write_all(AGENT).map(|()| (file, path)));
        let (file, path) =
            written.map_err(|why| format!("the agent could not be written to the cache or to memory: {why}"))?;
        Ok(AgentFile { path: path.into(), _memory: Some(file) })
    }
}

fn in_cache() -> Option<OsString> {
    let folder = cache::private_folder().ok().filter(|folder| allows_execution(folder))?;
    let path = folder.join(NAME);
    // `LD_PRELOAD` has no way to quote these.
    if path.as_os_str().as_encoded_bytes().iter().any(|byte| b" :$".contains(byte)) {
        return None;
    }
    if !fs::read(&path).is_ok_and(|found| found == AGENT) {
        cache::write_whole(&path, AGENT).ok()?;
    }
    Some(path.into())
}
