//! The executables and libraries that processes have mapped, each read at most once.

use object::read::elf::ElfFile64;
use object::{Endianness, Object, ObjectSymbol, ReadCache};
use outboard_control_flow::{Module, Nest, nests_of};
use outboard_engine_cpu::Host;
use outboard_os::FileView;
use std::collections::HashMap;
use std::ffi::OsStr;
use std::fs::{self, File};
use std::io::Read;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, OnceLock};
use xxhash_rust::xxh3::{xxh3_64_with_seed, xxh3_128};

const MAX_FILE_BYTES: u64 = 1 << 30;
/// Copying a larger file would take a core from the program for a noticeable time.
const LEAST_MAPPED_BYTES: u64 = 4 << 20;

type Nests = Result<Vec<Arc<Nest>>, String>;

pub struct Library {
    pub path: PathBuf,
    pub name: String,
    /// From the file's first page and length, the processor and this build. It finds cache entries quickly.
    pub key: u64,
    module: OnceLock<Result<Module, String>>,
    contents: OnceLock<u128>,
    is_blas: OnceLock<bool>,
    functions: Mutex<HashMap<u64, Nests>>,
}

/// Executable memory of a process.
#[derive(Clone)]
pub struct Mapped {
    pub range: std::ops::Range<u64>,
    pub file_offset: u64,
    pub library: Option<Arc<Library>>,
}

impl Mapped {
    /// The module that holds an address of this mapping, and its base.
    pub fn module(&self) -> Result<(&Module, u64), String> {
        let module =
            self.library.as_ref().ok_or("it was generated while the program ran, or its file is gone")?.module()?;
        Ok((module, module.base(self.range.start, self.file_offset).ok_or("its library was loaded in an unusual way")?))
    }
}

pub struct Libraries {
    seed: u64,
    /// By path and inode.
    known: HashMap<(PathBuf, u64), Arc<Library>>,
}

impl Libraries {
    pub fn new(host: &Host, engines: &outboard_worker_api::Engines) -> Libraries {
        Libraries {
            seed: xxh3_64_with_seed(
                format!(
                    "{} {host:?} {:?} {}",
                    outboard_cache::build_id().unwrap_or_default(),
                    engines.weights,
                    engines.has_fpga
                )
                .as_bytes(),
                0,
            ),
            known: HashMap::new(),
        }
    }

    /// Reads lines of `/proc/PID/maps`.
    pub fn mapped(&mut self, maps: &[u8]) -> Vec<Mapped> {
        let parse = |line: &[u8]| {
            let fields: Vec<&[u8]> = line.splitn(6, |byte| *byte == b' ').collect();
            let text = |at: usize| std::str::from_utf8(fields.get(at)?).ok();
            let hex = |text: &str| u64::from_str_radix(text, 16).ok();
            let (start, end) = text(0)?.split_once('-')?;
            let path = Path::new(OsStr::from_bytes(fields.get(5).map_or(&[], |path| path.trim_ascii_start())));
            let library = path.is_absolute().then(|| self.library(path, text(4)?.parse().ok()?)).flatten();
            Some(Mapped { range: hex(start)?..hex(end)?, file_offset: hex(text(2)?)?, library })
        };
        maps.split(|byte| *byte == b'\n').filter_map(parse).collect()
    }

    fn library(&mut self, path: &Path, inode: u64) -> Option<Arc<Library>> {
        let about = fs::metadata(path).ok().filter(fs::Metadata::is_file)?;
        let mut start = Vec::new();
        File::open(path).ok()?.take(4096).read_to_end(&mut start).ok()?;
        let key = xxh3_64_with_seed(&start, self.seed ^ about.len());
        let name = path.file_name()?.to_string_lossy().into();
        let (module, contents, is_blas, functions) = Default::default();
        let fresh = Arc::new(Library { path: path.into(), name, key, module, contents, is_blas, functions });
        // A build may write another program to the same file.
        let known = self.known.entry((path.into(), inode)).or_insert(fresh.clone());
        if known.key != key {
            *known = fresh;
        }
        Some(known.clone())
    }
}

impl Library {
    pub fn module(&self) -> Result<&Module, String> {
        let unreadable = |why: std::io::Error| format!("its file cannot be read: {why}");
        let read = || match fs::metadata(&self.path).map(|about| about.len()) {
            Ok(..LEAST_MAPPED_BYTES) => {
                fs::read(&self.path).map_err(unreadable).and_then(|file| Ok(Module::parse(file)?))
            }
            Ok(..MAX_FILE_BYTES) => {
                FileView::open(&self.path).map_err(unreadable).and_then(|file| Ok(Module::parse(file)?))
            }
            Ok(_) => Err("its file is larger than 1 GiB".into()),
            Err(why) => Err(unreadable(why)),
        };
        self.module.get_or_init(read).as_ref().map_err(String::clone)
    }

    pub fn contents(&self) -> u128 {
        *self.contents.get_or_init(|| self.module().map_or(0, |module| xxh3_128(module.bytes())))
    }

    /// The loops around an instruction, outermost first.
    pub fn nests_around(&self, offset: u64) -> Nests {
        let module = self.module()?;
        let start = module.function_at(offset).map_or(u64::MAX, |function| function.start);
        let mut functions = self.functions.lock().map_err(|_| "Outboard failed on it, which is a bug")?;
        let all =
            functions.entry(start).or_insert_with(|| Ok(nests_of(module, offset)?.into_iter().map(Arc::new).collect()));
        Ok(all.as_ref().map_err(String::clone)?.iter().filter(|nest| nest.contains(offset)).cloned().collect())
    }

    /// The C library and the loader. Their loops may run while locks are held that a kernel's threads need.
    pub fn is_system(&self) -> bool {
        ["libc.so", "libc-2.", "libm.so", "libm-2.", "ld-linux", "ld-2."].iter().any(|stem| self.name.starts_with(stem))
    }

    /// Whether its functions only start those of others, and so tell a user nothing as callers.
    pub fn is_runtime(&self) -> bool {
        self.is_system()
            || self.is_agent()
            || ["libgomp", "libomp", "libiomp", "libstdc++"].iter().any(|stem| self.name.starts_with(stem))
    }

    /// Whether a user's name for a module means this one.
    pub fn is_named(&self, name: &str) -> bool {
        self.name.strip_prefix(name).is_some_and(|rest| rest.is_empty() || rest.starts_with('.'))
            || self.path.as_os_str() == name
    }

    pub fn is_reference_blas(&self) -> bool {
        *self.is_blas.get_or_init(|| super::names::is_reference_blas(self))
    }

    pub fn is_agent(&self) -> bool {
        self.name == outboard_cache::agent_name()
    }

    /// One of `names` that the library defines. It reads the symbol table only.
    pub fn defines<'n>(&self, names: &'n [String]) -> Option<&'n String> {
        let data = ReadCache::new(File::open(&self.path).ok()?);
        let elf = ElfFile64::<Endianness, _>::parse(&data).ok()?;
        let strings = elf.section_by_name(".dynstr").and_then(|section| object::ObjectSection::data(&section).ok())?;
        let name_of = |symbol: &object::elf::Sym64<Endianness>| {
            strings.get(symbol.st_name.get(elf.endian()) as usize..)?.split(|byte| *byte == 0).next()
        };
        let mut defined = elf
            .dynamic_symbols()
            .filter(|symbol| !symbol.is_undefined())
            .filter_map(|symbol| name_of(symbol.elf_symbol()));
        defined.find_map(|found| names.iter().find(|name| name.as_bytes() == found))
    }

    /// Libraries are mapped by their full version, and known to users by their major one.
    pub fn short_name(&self) -> &str {
        let after_major = self.name.find(".so.").and_then(|at| Some(at + 4 + self.name[at + 4..].find('.')?));
        &self.name[..after_major.unwrap_or(self.name.len())]
    }
}
