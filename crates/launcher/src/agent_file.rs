//! Puts the agent, which the executable carries, where the dynamic loader can find it.

use crate::error::Obstacle;
use outboard_cache as cache;
use outboard_os::FileView;
use outboard_os::process::{allows_execution, memory_file};
use outboard_shared_memory::session::{ADDRESS_BYTES, ADDRESS_TAG, Header};
use std::ffi::OsString;
use std::fs::{self, File};
use std::io::Write;
use std::path::Path;
use std::sync::atomic::{Ordering::SeqCst, fence};
use std::time::{Duration, Instant};

const IN_MEMORY: &std::ffi::CStr = c"outboard-agent";
/// How long a new program may take to load the agent. One that is counted may also have failed to start.
const LOAD_LIMIT: Duration = Duration::from_millis(500);

/// The agent's shared library.
pub type AgentImage = &'static [u8];

pub struct AgentFile {
    pub path: OsString,
    memory: Option<File>,
}

impl AgentFile {
    /// A file in the cache outlives the launcher, which matters to daemons. Memory is the fallback.
    pub fn provide(image: AgentImage) -> Result<AgentFile, Obstacle> {
        if let Some(path) = in_cache(image) {
            return Ok(AgentFile { path, memory: None });
        }
        AgentFile::in_memory(image)
    }

    /// An agent that knows its session without the environment.
    pub fn addressed(image: AgentImage, session: &str) -> Result<AgentFile, Obstacle> {
        let (mut image, blank) = (image.to_vec(), [&ADDRESS_TAG[..], &[0; ADDRESS_BYTES]].concat());
        let start =
            image.windows(blank.len()).position(|bytes| bytes == blank).filter(|_| session.len() < ADDRESS_BYTES);
        let start = start.ok_or(Obstacle::NoRoomForAddress)? + ADDRESS_TAG.len();
        image[start..][..session.len()].copy_from_slice(session.as_bytes());
        AgentFile::in_memory(&image)
    }

    /// A file in memory ends with the launcher, so children that are starting must first have it. The session is closed.
    pub fn outlast_loaders(self, header: &Header) {
        let deadline = Instant::now() + LOAD_LIMIT;
        fence(SeqCst);
        while self.memory.is_some() && header.loading.load(SeqCst) > 0 && Instant::now() < deadline {
            std::thread::sleep(Duration::from_micros(200));
        }
    }

    fn in_memory(image: &[u8]) -> Result<AgentFile, Obstacle> {
        let written = memory_file(IN_MEMORY).and_then(|(mut file, path)| file.write_all(image).map(|()| (file, path)));
        let (file, path) = written.map_err(Obstacle::NoAgentFile)?;
        Ok(AgentFile { path: path.into(), memory: Some(file) })
    }
}

/// A 32-bit library with nothing in it.
fn empty_library() -> Vec<u8> {
    let header = [0x464c_457f, 0x0001_0101, 0, 0, 0x0003_0003, 1, 0, 52, 0, 0, 0x0020_0034, 0x0028_0003, 0];
    // One loaded segment, its dynamic section, and a stack that need not be executable.
    let segments =
        [[1, 0, 0, 0, 196, 196, 6, 4096], [2, 148, 148, 148, 32, 32, 6, 4], [0x6474_e551, 0, 0, 0, 0, 0, 6, 16]];
    // The string table, its size, and the symbol table. Both are the zeros at the end.
    let dynamic = [5, 180, 10, 1, 6, 180, 0, 0, 0, 0, 0, 0];
    [&header, segments.as_flattened(), &dynamic].concat().into_iter().flat_map(u32::to_le_bytes).collect()
}

/// The loader fills in the platform. So a 32-bit child gets an empty library and no warning, and a musl one, whose
/// loader takes the name literally, gets nothing. That matters where the agent does not see the child being started.
fn in_cache(image: AgentImage) -> Option<OsString> {
    let folder = cache::private_folder().ok().filter(|folder| allows_execution(folder))?;
    // `LD_PRELOAD` has no way to quote these.
    if folder.as_os_str().as_encoded_bytes().iter().any(|byte| b" :$".contains(byte)) {
        return None;
    }
    let (build, name) = (cache::build_id()?, cache::agent_name());
    let file = |platform: &str| folder.join(format!("{build}-{platform}.agent"));
    let empty = empty_library();
    for (path, bytes) in [(folder.join(&name), image), (file("i586"), &empty), (file("i686"), &empty)] {
        if !FileView::open(&path).is_ok_and(|found| found.as_ref() == bytes) {
            cache::write_whole(&path, bytes).ok()?;
        }
    }
    for path in ["x86_64", "haswell", "xeon_phi"].map(file) {
        let is_linked = || fs::read_link(&path).is_ok_and(|target| target == Path::new(&name));
        if !is_linked() {
            let _ = (path.is_file() && !path.is_symlink()).then(|| fs::remove_file(&path));
            let _ = std::os::unix::fs::symlink(&name, &path);
            is_linked().then_some(())?;
        }
    }
    Some(file("${PLATFORM}").into())
}
