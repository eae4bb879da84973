//! An executable or a library that processes have mapped. What has been read of it is kept.

use object::read::elf::ElfFile64;
use object::{Endianness, Object, ObjectSymbol, ReadCache};
use outboard_control_flow::{Module, Nest, nests_of, registered_names};
use outboard_os::FileView;
use outboard_reason::{Reason, WorkerReason};
use std::collections::HashMap;
use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, MutexGuard, OnceLock, PoisonError};
use xxhash_rust::xxh3::xxh3_128;

/// The whole file is hashed for the cache, which takes about a tenth of a second at this size.
const MAX_FILE_BYTES: u64 = 1 << 30;
/// Copying a larger file would take a core from the program for a noticeable time.
const LEAST_MAPPED_BYTES: u64 = 4 << 20;
const BLAS_FUNCTIONS: [&str; 2] = ["dgemm_", "cblas_dgemm"];
/// Each tuned BLAS defines or calls one of these.
const TUNED_MARKS: [&str; 5] =
    ["openblas_get_config", "blas_memory_alloc", "bli_init", "MKL_Get_Version", "ATL_buildinfo"];

type Nests = Result<Vec<Arc<Nest>>, Reason>;

pub struct Library {
    pub path: PathBuf,
    pub name: String,
    /// From the file's first page and length, the processor and this build. It finds cache entries quickly.
    pub key: u64,
    module: OnceLock<Result<Module, Reason>>,
    contents: OnceLock<u128>,
    is_blas: OnceLock<bool>,
    registered: OnceLock<HashMap<u64, String>>,
    functions: Mutex<HashMap<u64, Nests>>,
}

/// Unlike `get_or_init`, it never waits for another thread, which may have too low a priority to finish soon.
fn get_or_compute<T>(cell: &OnceLock<T>, compute: impl FnOnce() -> T) -> &T {
    cell.get().unwrap_or_else(|| {
        let value = compute();
        cell.get_or_init(|| value)
    })
}

impl Library {
    pub fn new(path: &Path, key: u64) -> Library {
        Library {
            path: path.into(),
            name: path.file_name().unwrap_or_default().to_string_lossy().into(),
            key,
            module: OnceLock::new(),
            contents: OnceLock::new(),
            is_blas: OnceLock::new(),
            registered: OnceLock::new(),
            functions: Mutex::default(),
        }
    }

    pub fn module(&self) -> Result<&Module, Reason> {
        let unreadable = |why: std::io::Error| WorkerReason::FileUnreadable { message: why.to_string() };
        let read = || match fs::metadata(&self.path).map_err(unreadable)?.len() {
            ..LEAST_MAPPED_BYTES => Ok(Module::parse(fs::read(&self.path).map_err(unreadable)?)?),
            LEAST_MAPPED_BYTES..MAX_FILE_BYTES => Ok(Module::parse(FileView::open(&self.path).map_err(unreadable)?)?),
            _ => Err(WorkerReason::FileTooLarge { gibibytes: MAX_FILE_BYTES >> 30 }.into()),
        };
        get_or_compute(&self.module, read).as_ref().map_err(Reason::clone)
    }

    /// What reports call a place in it, as in `libblas.so.3+0x1a20`.
    pub fn name_of(&self, offset: u64) -> String {
        format!("{}+{offset:#x}", self.short_name())
    }

    pub fn symbol_at(&self, offset: u64) -> Option<String> {
        self.module().ok()?.symbol_at(offset)
    }

    /// What Python or R knows the function as.
    pub fn registered_name_at(&self, offset: u64) -> Option<String> {
        let module = self.module().ok()?;
        let names = get_or_compute(&self.registered, || registered_names(module).unwrap_or_default());
        names.get(&module.function_at(offset)?.start).cloned()
    }

    pub fn is_shared_object(&self) -> bool {
        self.name.ends_with(".so") || self.name.contains(".so.")
    }

    /// The file and line, where there is debug information.
    pub fn source_at(&self, offset: u64) -> Option<String> {
        outboard_names::DebugInfo::open(&self.path, self.module().ok()?.bytes())?.source(offset)
    }

    /// A hash of the whole file.
    pub fn contents(&self) -> u128 {
        *get_or_compute(&self.contents, || self.module().map_or(0, |module| xxh3_128(module.bytes())))
    }

    pub fn is_read(&self) -> bool {
        self.module.get().is_some()
    }

    fn function_start(&self, offset: u64) -> u64 {
        self.module().ok().and_then(|module| module.function_at(offset)).map_or(u64::MAX, |function| function.start)
    }

    fn functions(&self) -> MutexGuard<'_, HashMap<u64, Nests>> {
        self.functions.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Whether [`Library::nests_around`] would be quick.
    pub fn knows_nests_around(&self, offset: u64) -> bool {
        self.is_read() && (self.module().is_err() || self.functions().contains_key(&self.function_start(offset)))
    }

    /// The loops around an instruction, outermost first.
    pub fn nests_around(&self, offset: u64) -> Nests {
        let (module, start) = (self.module()?, self.function_start(offset));
        if !self.knows_nests_around(offset) {
            let nests = nests_of(module, offset).map(|nests| nests.into_iter().map(Arc::new).collect());
            self.functions().entry(start).or_insert(nests.map_err(Reason::from));
        }
        let all = &self.functions()[&start];
        Ok(all.as_ref().map_err(Reason::clone)?.iter().filter(|nest| nest.contains(offset)).cloned().collect())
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
        outboard_names::is_module_named(&self.path, name)
    }

    pub fn is_reference_blas(&self) -> bool {
        let has = |name: &&str| self.module().is_ok_and(|module| module.mentions(name));
        let is_blas = || self.name.contains("blas") && self.defines(&BLAS_FUNCTIONS.map(String::from)).is_some();
        *self.is_blas.get_or_init(|| is_blas() && !TUNED_MARKS.iter().any(has))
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
