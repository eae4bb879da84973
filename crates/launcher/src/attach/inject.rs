//! Makes a thread of the process call `dlopen`, at a moment when that is safe.

use super::refusal::Refusal;
use super::target::Target;
use object::read::elf::ElfFile64;
use object::{Endianness, Object, ObjectSegment, ObjectSymbol, ReadCache};
use outboard_ptrace::Tracee;
use procfs::process::{MMPermissions, MMapPath, MemoryMap, Task};
use std::collections::HashMap;
use std::fs::File;
use std::io::{ErrorKind, Read};
use std::os::unix::fs::FileExt;
use std::path::PathBuf;
use std::process::ExitCode;
use std::time::{Duration, Instant};

/// A thread is tried about every millisecond, so one that is safe even rarely is caught.
const SEARCH_TIME: Duration = Duration::from_secs(5);
const RED_ZONE: u64 = 128;
/// What `dlopen` may need of a stack.
const STACK_ROOM: u64 = 48 << 10;
const RTLD_NOW: u64 = 2;
const SYSCALL: [u8; 2] = [0x0f, 0x05];
const WANTED: [&str; 6] = ["dlopen", "dlerror", "syscall", "__errno_location", "malloc", "_r_debug"];

/// The addresses of those of `WANTED` that a module defines.
type Symbols = HashMap<&'static str, u64>;

/// The helper's `main`. It says on standard output why it failed.
pub fn inject(pid: i32, library: &str) -> ExitCode {
    let may_start = std::io::stdin().read(&mut [0]).is_ok_and(|len| len == 1);
    if !may_start {
        return ExitCode::FAILURE;
    }
    match Target::open(pid).and_then(|(target, _)| Injector::new(target)?.load(library)) {
        Ok(()) => ExitCode::SUCCESS,
        Err(refusal) => {
            outboard_user_io::print(&refusal.to_string());
            ExitCode::FAILURE
        }
    }
}

struct Injector {
    target: Target,
    memory: File,
    modules: HashMap<PathBuf, Symbols>,
}

impl Injector {
    fn new(target: Target) -> Result<Injector, Refusal> {
        let memory =
            File::options().read(true).write(true).open(target.entry("mem")).map_err(|_| target.why_forbidden())?;
        Ok(Injector { target, memory, modules: HashMap::new() })
    }

    fn maps(&mut self) -> Result<Vec<MemoryMap>, Refusal> {
        let maps = self.target.process.maps().map_err(|_| Refusal::Ended)?.0;
        for map in maps.iter().filter(|map| map.offset == 0) {
            if let MMapPath::Path(path) = &map.pathname {
                let is_code =
                    |other: &MemoryMap| other.pathname == map.pathname && other.perms.contains(MMPermissions::EXECUTE);
                if !self.modules.contains_key(path) && maps.iter().any(is_code) {
                    self.modules.insert(path.clone(), self.symbols(path, map.address.0).unwrap_or_default());
                }
            }
        }
        Ok(maps)
    }

    fn symbols(&self, path: &std::path::Path, start: u64) -> Option<Symbols> {
        let is_program = self.target.process.exe().is_ok_and(|program| program == path);
        let file = if is_program {
            PathBuf::from(self.target.entry("exe"))
        } else {
            PathBuf::from(self.target.entry("root")).join(path.strip_prefix("/").ok()?)
        };
        let data = ReadCache::new(File::open(file).ok()?);
        let elf = ElfFile64::<Endianness, _>::parse(&data).ok()?;
        let base = start.wrapping_sub(elf.segments().next()?.address());
        let defined = elf.dynamic_symbols().filter(|symbol| symbol.is_definition());
        let wanted = |name: &str| WANTED.into_iter().find(|wanted| *wanted == name);
        Some(
            defined
                .filter_map(|symbol| Some((wanted(symbol.name().ok()?)?, base.wrapping_add(symbol.address()))))
                .collect(),
        )
    }

    fn load(&mut self, library: &str) -> Result<(), Refusal> {
        let deadline = Instant::now() + SEARCH_TIME;
        let mut problem = Refusal::NoSafeMoment;
        while Instant::now() < deadline {
            let mut threads: Vec<Task> = self.target.process.tasks().map_err(|_| Refusal::Ended)?.flatten().collect();
            threads.sort_by_cached_key(|thread| thread.stat().map_or(true, |stat| stat.state != 'R'));
            for thread in threads {
                let maps = self.maps()?;
                // A process that has only just started may not have its C library yet.
                let Some(libc) = self
                    .modules
                    .values()
                    .find(|symbols| symbols.contains_key("__errno_location") && symbols.contains_key("dlopen"))
                    .cloned()
                else {
                    problem = Refusal::NoDlopen;
                    break;
                };
                problem = Refusal::NoSafeMoment;
                match Tracee::stop(thread.tid) {
                    Ok(tracee) if self.is_safe(&thread, &tracee, &maps) => {
                        return self.call_dlopen(tracee, &libc, library).map_err(Refusal::NotLoaded);
                    }
                    Err(why)
                        if why.kind() == ErrorKind::PermissionDenied
                            && thread.stat().is_ok_and(|stat| stat.state != 'Z') =>
                    {
                        return Err(self.target.why_forbidden());
                    }
                    Err(why) if why.kind() == ErrorKind::TimedOut => {
                        return Err(Refusal::Unstoppable);
                    }
                    _ => {}
                }
            }
            std::thread::sleep(Duration::from_millis(1));
        }
        Err(problem)
    }

    /// `dlopen` allocates and takes the loader's locks, so the thread must not be in the middle of doing either.
    fn is_safe(&self, thread: &Task, tracee: &Tracee, maps: &[MemoryMap]) -> bool {
        let registers = tracee.registers();
        let around = |address: u64| maps.iter().find(|map| (map.address.0..map.address.1).contains(&address));
        let in_plain_code = around(registers.rip).is_some_and(|map| match &map.pathname {
            MMapPath::Path(path) => self
                .modules
                .get(path)
                .is_some_and(|symbols| !symbols.contains_key("malloc") && !symbols.contains_key("_r_debug")),
            _ => false,
        });
        // A coroutine's stack may be tiny. A thread's own ends in its control block.
        let has_room = around(registers.rsp).is_some_and(|stack| {
            stack.pathname == MMapPath::Stack
                || around(registers.fs_base) == Some(stack) && registers.rsp - stack.address.0 > STACK_ROOM
        });
        let may_be_in_handler =
            thread.status().is_ok_and(|status| status.sigblk & status.sigcgt != 0 && status.sigblk.count_ones() < 8);
        has_room && (tracee.was_idle() || in_plain_code && !may_be_in_handler)
    }

    fn read<const N: usize>(&self, address: u64) -> std::io::Result<[u8; N]> {
        let mut bytes = [0; N];
        self.memory.read_at(&mut bytes, address).map(|_| bytes)
    }

    fn call_dlopen(&self, mut tracee: Tracee, libc: &Symbols, library: &str) -> std::io::Result<()> {
        let address = |name: &str| libc.get(name).copied().ok_or(ErrorKind::Unsupported);
        let trap = self.read::<128>(address("syscall")?)?.windows(2).position(|bytes| bytes == SYSCALL);
        let trap = address("syscall")? + trap.ok_or(ErrorKind::Unsupported)? as u64;
        let text = (tracee.registers().rsp - RED_ZONE - library.len() as u64 - 1) / 16 * 16;
        let frame = [&trap.to_le_bytes(), library.as_bytes(), &[0]].concat();
        self.memory.write_all_at(&frame, text - 8)?;
        let mut call = |name: &str, arguments: [u64; 2]| tracee.call(address(name)?, arguments, text - 8, trap);
        let errno = call("__errno_location", [0; 2])?;
        let before = self.read::<4>(errno)?;
        let failure = match call("dlopen", [text, RTLD_NOW])? {
            0 => Some(self.read::<300>(call("dlerror", [0; 2])?)?),
            _ => None,
        };
        self.memory.write_all_at(&before, errno)?;
        let message = |bytes: [u8; 300]| {
            String::from_utf8_lossy(bytes.split(|byte| *byte == 0).next().unwrap_or_default())
                .replace(char::is_control, "?")
        };
        failure.map_or(Ok(()), |bytes| Err(std::io::Error::other(message(bytes))))
    }
}
