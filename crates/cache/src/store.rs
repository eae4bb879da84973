//! The entries. Each is one file, written whole and then renamed, so runs can share the cache without locks.
//!
//! A file is named for its key and its slot. It holds a checksum, the name under which `outboard cache list` shows it,
//! and the value. The checksum also covers the file's name and this build's ID.

use crate::Error;
use crate::folder::{build_id, folder, is_own_agent, own_files, private_folder, write_whole};
use serde::Serialize;
use serde::de::DeserializeOwned;
use std::fs;
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};
use xxhash_rust::xxh3::{xxh3_64, xxh3_128_with_seed};

/// Room for thousands of kernels, which take tens of KiB each.
const MAX_BYTES: u64 = 128 << 20;
/// Each worker lists the folder when it starts, so that must stay quick.
const MAX_FILES: usize = 4000;
/// A write takes milliseconds, so a partial file of this age was left by a run that was killed.
const ABANDONED: Duration = Duration::from_secs(60);

pub struct Cache {
    folder: PathBuf,
    /// The names that were there at the start, and those that were written since.
    names: Vec<String>,
}

fn checksum(name: &str, body: &[u8]) -> [u8; 16] {
    xxh3_128_with_seed(body, xxh3_64(format!("{}{name}", build_id().unwrap_or_default()).as_bytes())).to_le_bytes()
}

/// Gives the name for the listing, and the value. `()` reads any value.
fn read<T: DeserializeOwned>(path: &Path) -> Option<(Option<String>, T)> {
    let bytes = fs::read(path).ok()?;
    let (sum, body) = bytes.split_first_chunk::<16>()?;
    let is_intact = checksum(&path.file_name()?.to_string_lossy(), body) == *sum;
    is_intact.then(|| postcard::from_bytes(body).ok())?
}

/// Values of different types never share a key.
fn key_of<T>(recipe: &str) -> u64 {
    xxh3_64(format!("{} {recipe}", std::any::type_name::<T>()).as_bytes())
}

impl Cache {
    pub fn open() -> Result<Cache, Error> {
        let folder = private_folder()?;
        let names = own_files(&folder).iter().filter_map(|path| Some(path.file_name()?.to_str()?.to_owned())).collect();
        Ok(Cache { folder, names })
    }

    /// For users that go on in silence without a cache.
    pub fn open_if(is_wanted: bool) -> Option<Cache> {
        is_wanted.then(Cache::open)?.ok()
    }

    /// The values in all slots of `key`, by the slots' names. Damaged entries are removed.
    pub fn slots<T: DeserializeOwned>(&self, key: u64) -> Vec<T> {
        let prefix = format!("{key:016x}-");
        let load = |name: &String| {
            let path = self.folder.join(name);
            let Some((_, value)) = read(&path) else {
                let _ = fs::remove_file(&path);
                return None;
            };
            // The time of last use decides what is evicted.
            let _ = fs::File::open(&path).and_then(|file| file.set_modified(SystemTime::now()));
            Some(value)
        };
        self.names.iter().filter(|name| name.starts_with(&prefix)).filter_map(load).collect()
    }

    /// `kernel_name` is set for a kernel, which is then listed. A full or read-only cache only means that the next run
    /// compiles again.
    pub fn set_slot<T: Serialize>(&mut self, key: u64, slot: &str, kernel_name: Option<&str>, value: &T) {
        let name = format!("{key:016x}-{slot}.entry");
        let Ok(body) = postcard::to_allocvec(&(kernel_name, value)) else { return };
        let written = write_whole(&self.folder.join(&name), &[&checksum(&name, &body), &body[..]].concat());
        if written.is_ok() && !self.names.contains(&name) {
            self.names.push(name);
            self.evict();
        }
    }

    /// `recipe` is any text that says all that the value was made from.
    pub fn get<T: DeserializeOwned>(&self, recipe: &str) -> Option<T> {
        self.slots(key_of::<T>(recipe)).pop()
    }

    pub fn set<T: Serialize>(&mut self, recipe: &str, kernel_name: Option<&str>, value: &T) {
        self.set_slot(key_of::<T>(recipe), "0", kernel_name, value);
    }

    /// Removes the files that were used least recently.
    fn evict(&self) {
        let describe = |path: PathBuf| {
            let about = fs::symlink_metadata(&path).ok()?;
            Some((about.modified().ok()?.elapsed().unwrap_or_default(), about.len(), path))
        };
        let mut files: Vec<_> = own_files(&self.folder).into_iter().filter_map(describe).collect();
        files.sort();
        let mut total = 0;
        for (rank, (age, len, path)) in files.into_iter().enumerate() {
            total += len;
            let is_abandoned = path.extension().is_some_and(|ending| ending == "partial") && age > ABANDONED;
            if (total > MAX_BYTES || rank >= MAX_FILES || is_abandoned) && !is_own_agent(&path) {
                let _ = fs::remove_file(path);
            }
        }
    }
}

pub struct Contents {
    pub folder: PathBuf,
    pub kernels: Vec<ListedKernel>,
    /// Of all files, kernels or not.
    pub bytes: u64,
}

pub struct ListedKernel {
    pub name: String,
    pub bytes: u64,
}

pub fn contents() -> Result<Contents, Error> {
    let mut contents = Contents { folder: folder()?, kernels: Vec::new(), bytes: 0 };
    for path in own_files(&contents.folder) {
        let bytes = fs::symlink_metadata(&path).map_or(0, |about| about.len());
        contents.bytes += bytes;
        if let Some((Some(name), ())) = read(&path) {
            contents.kernels.push(ListedKernel { name, bytes });
        }
    }
    Ok(contents)
}

/// Gives the folder, and how many files were removed from it.
pub fn clear() -> Result<(PathBuf, usize), Error> {
    let folder = folder()?;
    let mut files = own_files(&folder);
    files.retain(|path| !is_own_agent(path));
    for path in &files {
        // Another process may have got there first.
        if let Err(source) = fs::remove_file(path)
            && source.kind() != std::io::ErrorKind::NotFound
        {
            return Err(Error::CannotRemove { path: path.clone(), source });
        }
    }
    Ok((folder, files.len()))
}
