//! Which library lies where in a process.

use crate::library::Library;
use outboard_control_flow::Module;
use outboard_engine_cpu::Host;
use outboard_reason::{Reason, WorkerReason};
use outboard_worker_api::Engines;
use std::collections::HashMap;
use std::ffi::OsStr;
use std::fs::{self, File};
use std::io::Read;
use std::ops::Range;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use xxhash_rust::xxh3::{xxh3_64, xxh3_64_with_seed};

/// The executable memory of a process.
#[derive(Clone, Default)]
pub struct Maps(Vec<Mapped>);

#[derive(Clone)]
pub struct Mapped {
    pub range: Range<u64>,
    pub file_offset: u64,
    pub library: Option<Arc<Library>>,
}

/// An instruction in a library.
pub struct Located {
    pub library: Arc<Library>,
    pub base: u64,
    pub offset: u64,
}

impl Maps {
    pub fn iter(&self) -> impl Iterator<Item = &Mapped> {
        self.0.iter()
    }

    pub fn libraries(&self) -> impl Iterator<Item = &Library> {
        self.iter().filter_map(|mapped| mapped.library.as_deref())
    }

    pub fn at(&self, address: u64) -> Option<&Mapped> {
        self.iter().find(|mapped| mapped.range.contains(&address))
    }

    pub fn locate(&self, address: u64) -> Result<Located, Reason> {
        let mapped = self.at(address).ok_or(WorkerReason::CodeWithoutFile)?;
        let library = mapped.library.clone().ok_or(WorkerReason::CodeWithoutFile)?;
        let (_, base) = mapped.module()?;
        Ok(Located { library, base, offset: address.wrapping_sub(base) })
    }

    /// A patch splits a mapping in parts, so one that overlaps a mapping of the same library is the same.
    pub fn missing_from<'a>(&'a self, other: &'a Maps) -> impl Iterator<Item = &'a Mapped> {
        let is_same = |a: &Mapped, b: &Mapped| {
            let overlap = a.range.start < b.range.end && b.range.start < a.range.end;
            overlap && a.library.as_ref().map(Arc::as_ptr) == b.library.as_ref().map(Arc::as_ptr)
        };
        self.iter().filter(move |own| !other.iter().any(|theirs| is_same(own, theirs)))
    }
}

impl Mapped {
    /// The module that is mapped, and its base.
    pub fn module(&self) -> Result<(&Module, u64), Reason> {
        let module = self.library.as_ref().ok_or(WorkerReason::CodeWithoutFile)?.module()?;
        Ok((module, module.base(self.range.start, self.file_offset).ok_or(WorkerReason::UnusualMapping)?))
    }
}

impl Located {
    /// The offsets of the function that it is in.
    pub fn function(&self) -> Option<Range<u64>> {
        self.library.module().ok()?.function_at(self.offset)
    }
}

/// The libraries of all processes of a run.
pub struct Libraries {
    /// Stands for all that a kernel depends on, apart from its library.
    seed: u64,
    /// By path and inode.
    known: HashMap<(PathBuf, u64), Arc<Library>>,
}

impl Libraries {
    pub fn new(host: &Host, engines: &Engines) -> Libraries {
        let build = outboard_cache::build_id().unwrap_or_default();
        let recipe = format!("{build} {host:?} {:?} {}", engines.weights, engines.has_fpga);
        Libraries { seed: xxh3_64(recipe.as_bytes()), known: HashMap::new() }
    }

    /// Reads lines of `/proc/PID/maps`.
    pub fn read_maps(&mut self, maps: &[u8]) -> Maps {
        let parse = |line: &[u8]| {
            let fields: Vec<&[u8]> = line.splitn(6, |byte| *byte == b' ').collect();
            let text = |at: usize| std::str::from_utf8(fields.get(at)?).ok();
            let hex = |text: &str| u64::from_str_radix(text, 16).ok();
            let (start, end) = text(0)?.split_once('-')?;
            let path = Path::new(OsStr::from_bytes(fields.get(5).map_or(&[], |path| path.trim_ascii_start())));
            let library = path.is_absolute().then(|| self.library(path, text(4)?.parse().ok()?)).flatten();
            Some(Mapped { range: hex(start)?..hex(end)?, file_offset: hex(text(2)?)?, library })
        };
        Maps(maps.split(|byte| *byte == b'\n').filter_map(parse).collect())
    }

    fn library(&mut self, path: &Path, inode: u64) -> Option<Arc<Library>> {
        let about = fs::metadata(path).ok().filter(fs::Metadata::is_file)?;
        let mut start = Vec::new();
        File::open(path).ok()?.take(4096).read_to_end(&mut start).ok()?;
        let key = xxh3_64_with_seed(&start, self.seed ^ about.len());
        let fresh = || Arc::new(Library::new(path, key));
        let known = self.known.entry((path.into(), inode)).or_insert_with(fresh);
        // A build may write another program to the same file.
        if known.key != key {
            *known = fresh();
        }
        Some(known.clone())
    }
}
