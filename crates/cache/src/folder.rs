//! The cache's folder, and the names of the files in it.

use crate::Error;
use object::elf::{ELF_NOTE_GNU, FileHeader64, NT_GNU_BUILD_ID};
use object::read::elf::{FileHeader, ProgramHeader};
use object::{Endianness, ReadCache};
use std::fs::{self, DirBuilder, File};
use std::io::{self, Write};
use std::os::unix::fs::{DirBuilderExt, MetadataExt};
use std::path::{Path, PathBuf};
use std::sync::OnceLock;
use xxhash_rust::xxh3::xxh3_64;

/// The flow of the latest `outboard trace`.
pub const LAST_FLOW: &str = "last.flow";
/// The endings of the files that Outboard makes. It touches no others.
const ENDINGS: [&str; 4] = ["entry", "agent", "partial", "flow"];

/// Tells this executable from other builds, by the hash that the linker has put in it.
pub fn build_id() -> Option<&'static str> {
    static ID: OnceLock<Option<String>> = OnceLock::new();
    let read = || {
        let data = ReadCache::new(File::open("/proc/self/exe").ok()?);
        // Going by the segments spares every run the reading of the symbols.
        let header = FileHeader64::<Endianness>::parse(&data).ok()?;
        let endian = header.endian().ok()?;
        let segments = header.program_headers(endian, &data).ok()?;
        let mut notes = segments.iter().filter_map(|segment| segment.notes(endian, &data).ok()?).flatten().flatten();
        let id = notes.find(|note| note.name() == ELF_NOTE_GNU && note.n_type(endian) == NT_GNU_BUILD_ID)?.desc();
        Some(format!("{:016x}", xxh3_64(id)))
    };
    ID.get_or_init(read).as_deref()
}

/// The file that holds this build's agent.
pub fn agent_name() -> String {
    format!("{}.agent", build_id().unwrap_or_default())
}

/// Running programs start their children with this build's agent, so its files are never removed.
pub fn is_own_agent(path: &Path) -> bool {
    let name = path.file_name().unwrap_or_default().as_encoded_bytes();
    name.ends_with(b".agent") && build_id().is_some_and(|build| name.starts_with(build.as_bytes()))
}

pub fn folder() -> Result<PathBuf, Error> {
    let set = |name: &str| std::env::var_os(name).filter(|value| !value.is_empty()).map(PathBuf::from);
    let standard =
        || set("XDG_CACHE_HOME").filter(|path| path.is_absolute()).or_else(|| Some(set("HOME")?.join(".cache")));
    let folder = set("OUTBOARD_CACHE_DIR").or_else(|| Some(standard()?.join("outboard")));
    folder.and_then(|folder| std::path::absolute(folder).ok()).ok_or(Error::NoFolder)
}

/// Makes the folder if need be, and checks that nobody else can write to it.
pub fn private_folder() -> Result<PathBuf, Error> {
    build_id().ok_or(Error::UnknownBuild)?;
    let folder = folder()?;
    match DirBuilder::new().recursive(true).mode(0o700).create(&folder).and_then(|()| fs::metadata(&folder)) {
        Err(source) => Err(Error::Unusable { folder, source }),
        Ok(about) if about.uid() != outboard_os::process::user_id() || about.mode() & 0o022 != 0 => {
            Err(Error::NotPrivate(folder))
        }
        Ok(_) => Ok(folder),
    }
}

/// Others see the old file or the new one, and never a part.
pub fn write_whole(path: &Path, bytes: &[u8]) -> io::Result<()> {
    let mut file = tempfile::Builder::new().prefix("").suffix(".partial").tempfile_in(path.parent().unwrap_or(path))?;
    file.write_all(bytes)?;
    file.persist(path).map(drop).map_err(|failure| failure.error)
}

fn has_own_ending(path: &Path) -> bool {
    path.extension().is_some_and(|ending| ENDINGS.iter().any(|own| ending == *own))
}

/// Whether a path without links is that of one of Outboard's files in the cache.
pub fn is_in_cache(path: &Path) -> bool {
    let real_folder = || fs::canonicalize(folder().ok()?).ok();
    has_own_ending(path) && real_folder().is_some_and(|folder| path.parent() == Some(&folder))
}

/// In the order of their names.
pub fn own_files(folder: &Path) -> Vec<PathBuf> {
    let all = fs::read_dir(folder).into_iter().flatten().flatten().map(|entry| entry.path());
    let mut own: Vec<PathBuf> = all.filter(|path| has_own_ending(path)).collect();
    own.sort();
    own
}
