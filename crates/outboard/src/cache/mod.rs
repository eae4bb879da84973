//! Compiled kernels, kept between runs. The cache is disposable.
//!
//! An entry is one file, written whole and then renamed, so runs can share the cache without locks. Its name starts
//! with a key for the module, the processor and this build. Its checksum covers that name and the module's contents.

mod commands;

pub use commands::{clear, list};

use crate::ledger::Listing;
use outboard_contract::{Binary, Plan, decode, encode};
use outboard_ir::Array;
use outboard_planner::Rates;
use serde::{Deserialize, Serialize};
use std::fs::{self, DirBuilder};
use std::io::{self, Write};
use std::os::unix::fs::{DirBuilderExt, MetadataExt};
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};
use xxhash_rust::xxh3::{xxh3_64, xxh3_128_with_seed};

const MAX_BYTES: u64 = 128 << 20;
const MAX_FILES: usize = 4000;
const SPEEDS_LIFE: Duration = Duration::from_secs(24 * 3600);
/// The endings of the files that Outboard makes. It touches no others.
const ENDINGS: [&str; 4] = ["entry", "agent", "partial", "flow"];

#[derive(Serialize, Deserialize)]
pub enum Finding {
    Kernel {
        plan: Box<Plan>,
        streams: bool,
        listing: Listing,
        /// A run that has the kernel from its start takes no samples of the loop.
        seen: crate::worker::Seen,
    },
    /// Only for reasons that took long to find. Most depend on how busy the machine was, so they expire.
    Declined(String, SystemTime),
    /// The kernel with this id has given the original's results.
    Trusted(u32),
    /// It was being worked on, perhaps as the program ended.
    Hot,
    /// How long a run spent on attempts that gave no kernel.
    Fruitless(Duration),
    /// The kernel for some library calls or for a client, its arrays and its schedule. Its key is a hash of its text.
    Chain(Vec<Array>, Binary, String),
    Rates(Rates, SystemTime),
    /// What a tool for hardware has made.
    Made(Vec<u8>),
}

#[derive(Serialize, Deserialize)]
pub struct Entry {
    /// A hash of the whole module.
    pub contents: u128,
    pub header: u64,
    /// The first instruction of the loop that the nest is called in or lies in.
    pub parent: Option<u64>,
    pub place: String,
    pub finding: Finding,
}

pub struct Cache {
    folder: PathBuf,
    /// The names that were there at the start.
    names: Vec<String>,
}

fn folder() -> Result<PathBuf, String> {
    let set = |name: &str| std::env::var_os(name).filter(|value| !value.is_empty()).map(PathBuf::from);
    let standard =
        || set("XDG_CACHE_HOME").filter(|path| path.is_absolute()).or_else(|| Some(set("HOME")?.join(".cache")));
    let folder = set("OUTBOARD_CACHE_DIR").or_else(|| Some(standard()?.join("outboard")));
    folder
        .and_then(|folder| std::path::absolute(folder).ok())
        .ok_or_else(|| "there is no cache folder: set OUTBOARD_CACHE_DIR".into())
}

/// The cache holds code that programs will run, so nobody else may be able to write to it.
pub fn private_folder() -> Result<PathBuf, String> {
    let folder = folder()?;
    let made = DirBuilder::new().recursive(true).mode(0o700).create(&folder).and_then(|()| fs::metadata(&folder));
    let about = made.map_err(|why| {
        format!("the cache folder {} cannot be used: {why}; set OUTBOARD_CACHE_DIR to another", folder.display())
    })?;
    if about.uid() != outboard_os::process::user_id() || about.mode() & 0o022 != 0 {
        return Err(format!(
            "the cache folder {} is not used, because others can write to it: own it and `chmod 700` it",
            folder.display()
        ));
    }
    Ok(folder)
}

pub fn write_whole(path: &Path, bytes: &[u8]) -> io::Result<()> {
    let mut file = tempfile::Builder::new().prefix("").suffix(".partial").tempfile_in(path.parent().unwrap_or(path))?;
    file.write_all(bytes)?;
    file.persist(path).map(drop).map_err(|failure| failure.error)
}

fn own_files(folder: &Path) -> Vec<PathBuf> {
    let all = fs::read_dir(folder).into_iter().flatten().flatten().map(|entry| entry.path());
    let mut own: Vec<PathBuf> =
        all.filter(|path| path.extension().is_some_and(|ending| ENDINGS.iter().any(|own| ending == *own))).collect();
    own.sort();
    own
}

fn checksum(name: &str, body: &[u8]) -> [u8; 16] {
    xxh3_128_with_seed(body, xxh3_64(format!("{}{name}", env!("OUTBOARD_BUILD")).as_bytes())).to_le_bytes()
}

fn read(path: &Path) -> Option<Entry> {
    let bytes = fs::read(path).ok()?;
    let (sum, body) = bytes.split_first_chunk::<16>()?;
    decode(body).filter(|_| checksum(&path.file_name().unwrap_or_default().to_string_lossy(), body) == *sum)
}

impl Cache {
    pub fn open() -> Result<Cache, String> {
        let folder = private_folder()?;
        let names = own_files(&folder).iter().filter_map(|path| Some(path.file_name()?.to_str()?.to_owned())).collect();
        Ok(Cache { folder, names })
    }

    /// The entries under `key`, oldest first. Damaged ones are removed.
    pub fn entries(&self, key: u64) -> Vec<Entry> {
        let prefix = format!("{key:016x}-");
        let paths = self.names.iter().filter(|name| name.starts_with(&prefix)).map(|name| self.folder.join(name));
        let load = |path: PathBuf| {
            let entry = read(&path);
            // The time of last use decides what is evicted.
            let _ = if entry.is_some() {
                fs::File::open(&path).and_then(|file| file.set_modified(SystemTime::now()))
            } else {
                fs::remove_file(&path)
            };
            entry
        };
        paths.filter_map(load).collect()
    }

    /// A full or read-only cache only means that the next run compiles again.
    pub fn store(&mut self, key: u64, variant: usize, entry: &Entry) {
        let name = format!("{key:016x}-{:x}-{variant:02}.entry", entry.header);
        let body = encode(entry);
        if write_whole(&self.folder.join(&name), &[&checksum(&name, &body), &body[..]].concat()).is_ok()
            && !self.names.contains(&name)
        {
            self.names.push(name);
            self.trim();
        }
    }

    fn finding(&self, recipe: &str) -> Option<Finding> {
        self.entries(xxh3_64(recipe.as_bytes())).pop().map(|entry| entry.finding)
    }

    fn keep(&mut self, recipe: &str, place: &str, finding: Finding) {
        let entry = Entry { contents: 0, header: 0, parent: None, place: place.into(), finding };
        self.store(xxh3_64(recipe.as_bytes()), 0, &entry);
    }

    pub fn compiled(&self, recipe: &str) -> Option<(Vec<Array>, Binary, String)> {
        let Finding::Chain(arrays, binary, schedule) = self.finding(recipe)? else { return None };
        Some((arrays, binary, schedule))
    }

    pub fn keep_compiled(&mut self, recipe: &str, place: &str, arrays: &[Array], binary: &Binary, schedule: &str) {
        self.keep(recipe, place, Finding::Chain(arrays.to_vec(), binary.clone(), schedule.into()));
    }

    pub fn speeds(&self, engine: &str) -> Option<Rates> {
        let Finding::Rates(speeds, until) = self.finding(engine)? else { return None };
        (SystemTime::now() < until).then_some(speeds)
    }

    pub fn keep_speeds(&mut self, engine: &str, speeds: Rates) {
        self.keep(engine, "", Finding::Rates(speeds, SystemTime::now() + SPEEDS_LIFE));
    }

    fn trim(&self) {
        let described =
            own_files(&self.folder).into_iter().filter_map(|path| Some((fs::symlink_metadata(&path).ok()?, path)));
        let mut files: Vec<_> = described
            .filter_map(|(about, path)| Some((about.modified().ok()?.elapsed().unwrap_or_default(), about.len(), path)))
            .collect();
        files.sort();
        let mut total = 0;
        for (rank, (age, len, path)) in files.into_iter().enumerate() {
            total += len;
            let abandoned = path.extension().is_some_and(|ending| ending == "partial") && age > Duration::from_secs(60);
            let in_use = crate::agent_file::is_in_use(&path);
            if (total > MAX_BYTES || rank >= MAX_FILES || abandoned) && !in_use {
                let _ = fs::remove_file(path);
            }
        }
    }
}

impl outboard_engine_cpu::Store for Cache {
    fn load(&self, recipe: &str) -> Option<(Vec<Array>, Binary)> {
        self.compiled(recipe).map(|(arrays, binary, _)| (arrays, binary))
    }

    fn save(&mut self, recipe: &str, arrays: &[Array], binary: &Binary) {
        self.keep_compiled(recipe, "a client's kernel", arrays, binary, "");
    }
}

impl outboard_engine_fpga::tools::Store for Cache {
    fn load(&self, recipe: &str) -> Option<Vec<u8>> {
        if let Finding::Made(made) = self.finding(recipe)? { Some(made) } else { None }
    }

    fn save(&mut self, recipe: &str, made: &[u8]) {
        self.keep(recipe, "", Finding::Made(made.into()));
    }
}
