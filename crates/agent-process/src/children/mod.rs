//! Takes the agent out of `LD_PRELOAD` for a new program that could not load it, whose loader would complain.
//!
//! The wrapper of each function that starts a program asks [`divert`]. Nearly always the original then runs as it is.

use crate::interpose::Call;
use crate::system::keeping_errno;
use crate::{memory, presence, session};
mod loadable;

pub use loadable::module_of;

use loadable::Needs;
use outboard_shared_memory::session::VARIABLE;
use std::ffi::{CStr, c_char, c_void};
use std::sync::OnceLock;
use std::sync::atomic::{AtomicPtr, AtomicU8, Ordering::*};

type List = *const *const c_char;

const PRELOAD: &[u8] = b"LD_PRELOAD=";
const PLATFORM: &[u8] = b"${PLATFORM}";
/// How much the program may add to the variable. A judgement: one path of the greatest length.
const SPARE_BYTES: usize = 4096;
const SHELL: &CStr = c"/bin/sh";

unsafe extern "C" {
    static environ: List;
}

struct Preloaded {
    /// The agent's entry in the variable.
    entry: Vec<u8>,
    needs: Needs,
    /// For the variable without that entry. Where that is needed, allocating may not be safe.
    room: Vec<AtomicU8>,
}

static PRELOADED: OnceLock<Preloaded> = OnceLock::new();

/// How a function names the new program and its environment. A number is the position of an argument.
#[derive(Clone, Copy)]
pub struct Start {
    program: Program,
    environment: Environment,
    /// Whether the program's arguments are the function's own, from the second on.
    is_variadic: bool,
}

#[derive(Clone, Copy)]
enum Program {
    Path(usize),
    /// To be looked for in `PATH`.
    Name(usize),
    Descriptor(usize),
    /// A folder's descriptor, and a path from there.
    Relative,
    Shell,
}

#[derive(Clone, Copy)]
enum Environment {
    Inherited,
    At(usize),
    /// After the null that ends a variadic list.
    Last,
}

impl Start {
    /// `None` for a function that starts no program.
    pub const fn of(function: &str) -> Option<Start> {
        use {Environment::*, Program::*};
        let (program, environment, is_variadic) = match function.as_bytes() {
            b"execve" => (Path(0), At(2), false),
            b"execv" => (Path(0), Inherited, false),
            b"execvp" => (Name(0), Inherited, false),
            b"execvpe" => (Name(0), At(2), false),
            b"execl" => (Path(0), Inherited, true),
            b"execlp" => (Name(0), Inherited, true),
            b"execle" => (Path(0), Last, true),
            b"fexecve" => (Descriptor(0), At(2), false),
            b"execveat" => (Relative, At(3), false),
            b"posix_spawn" => (Path(1), At(5), false),
            b"posix_spawnp" => (Name(1), At(5), false),
            b"system" | b"popen" | b"wordexp" => (Shell, Inherited, false),
            _ => return None,
        };
        Some(Start { program, environment, is_variadic })
    }
}

/// # Safety
/// The list is null, or ends with a null and lives for `'a`.
unsafe fn items<'a>(list: List) -> &'a [*const c_char] {
    if list.is_null() {
        return &[];
    }
    // SAFETY: the caller's promise.
    unsafe { std::slice::from_raw_parts(list, (0..).take_while(|at| !(*list.add(*at)).is_null()).count()) }
}

/// # Safety
/// The item is a C string that lives for `'a`.
unsafe fn value_of<'a>(item: *const c_char, prefix: &[u8]) -> Option<&'a [u8]> {
    // SAFETY: the caller's promise.
    unsafe { CStr::from_ptr(item) }.to_bytes().strip_prefix(prefix)
}

fn entries(value: &[u8]) -> impl Iterator<Item = &[u8]> {
    value.split(|byte| b" :".contains(byte)).filter(|entry| !entry.is_empty())
}

/// The bytes of the variable with only the other entries, or `None` if there are none.
fn without<'a>(value: &'a [u8], own: &'a [u8]) -> Option<impl Iterator<Item = u8> + 'a> {
    let mut others = entries(value).filter(move |entry| *entry != own);
    let first = others.next()?;
    Some(PRELOAD.iter().chain(first).chain(others.flat_map(|entry| b":".iter().chain(entry))).copied())
}

/// Go starts programs with its own system calls, which no wrapper sees. Its linker leaves a note.
fn bypasses_wrappers() -> bool {
    // SAFETY: the kernel gives the program's headers, and a program's notes are mapped.
    unsafe {
        let first = libc::getauxval(libc::AT_PHDR) as *const libc::Elf64_Phdr;
        let segments = std::slice::from_raw_parts(first, libc::getauxval(libc::AT_PHNUM) as usize);
        let Some(table) = segments.iter().find(|segment| segment.p_type == libc::PT_PHDR) else { return false };
        let base = (first as u64).wrapping_sub(table.p_vaddr);
        segments.iter().filter(|segment| segment.p_type == libc::PT_NOTE).any(|notes| {
            let bytes = memory::copy(base.wrapping_add(notes.p_vaddr) as usize, notes.p_filesz as usize);
            // The type of a build id, and then the name of its owner.
            bytes.windows(8).any(|part| part == b"\x04\0\0\0Go\0\0")
        })
    }
}

/// Notes how the agent was loaded. Call it once the session has been joined, or has failed to be.
pub fn start() {
    let find = || {
        // SAFETY: the environment does not change while libraries are being initialised.
        let value = unsafe { items(environ).iter().find_map(|item| value_of(*item, PRELOAD)) }?;
        let needs = Needs::find()?;
        let path = needs.agent.to_bytes();
        let entry =
            entries(value).find(|entry| match entry.windows(PLATFORM.len()).position(|part| part == PLATFORM) {
                Some(at) => path.starts_with(&entry[..at]) && path.ends_with(&entry[at + PLATFORM.len()..]),
                None => path == *entry,
            })?;
        let room = (0..value.len() + SPARE_BYTES).map(|_| AtomicU8::new(0)).collect();
        Some(Preloaded { entry: entry.into(), needs, room })
    };
    let Some(preloaded) = find().map(|found| PRELOADED.get_or_init(|| found)) else { return };
    if let Some(header) = session::settings() {
        let _ = header.loading.fetch_update(SeqCst, SeqCst, |count| count.checked_sub(1));
    }
    if !presence::is_active() || bypasses_wrappers() {
        preloaded.leave_environment();
    }
}

impl Preloaded {
    /// # Safety
    /// The item is a C string that lives for `'a`.
    unsafe fn listed_in<'a>(&self, item: *const c_char) -> Option<&'a [u8]> {
        // SAFETY: the caller's promise.
        unsafe { value_of(item, PRELOAD) }.filter(|value| entries(value).any(|entry| entry == self.entry))
    }

    /// Changes this process's own variable for good. One store does it, so other threads may be reading.
    fn leave_environment(&self) {
        // SAFETY: the environment is a list of C strings, which the C library writes to as well.
        unsafe {
            for slot in items(environ) {
                let Some(value) = self.listed_in(*slot) else { continue };
                let new = self.room.as_ptr() as *mut u8;
                let new = match without(value, &self.entry).filter(|_| value.len() < self.room.len() - PRELOAD.len()) {
                    Some(bytes) => {
                        bytes.chain([0]).enumerate().for_each(|(at, byte)| new.add(at).write(byte));
                        new.cast_const().cast()
                    }
                    None if entries(value).all(|entry| entry == self.entry) => c"LD_PRELOAD=".as_ptr(),
                    None => continue,
                };
                AtomicPtr::from_ptr(std::ptr::from_ref(slot) as *mut *mut c_char).store(new.cast_mut(), Release);
            }
        }
    }

    /// An agent in the launcher's memory goes when the launcher does, which therefore waits for this program.
    fn reserve(&self) -> bool {
        if !self.entry.starts_with(b"/proc/") {
            return true;
        }
        session::settings().is_some_and(|header| {
            header.loading.fetch_add(1, SeqCst);
            let is_closed = header.closed.load(SeqCst);
            header.loading.fetch_sub(is_closed.into(), SeqCst);
            !is_closed
        })
    }

    /// # Safety
    /// The arguments are those of a call that starts `program` with this environment.
    unsafe fn suits(&self, program: Program, arguments: &[usize; 6], environment: &[*const c_char]) -> bool {
        // SAFETY: the caller's promise.
        unsafe {
            let text = |at: usize| (arguments[at] != 0).then(|| CStr::from_ptr(arguments[at] as *const c_char));
            let descriptor = |at: usize| i64::from(arguments[at] as i32);
            let fits = match program {
                Program::Path(at) => text(at).is_some_and(|path| self.needs.suit_path(path)),
                Program::Name(at) => text(at).is_some_and(|name| self.needs.suit_name(name)),
                Program::Descriptor(at) => self.needs.suit_file(descriptor(at)),
                Program::Relative => text(1).is_some_and(|path| match path.to_bytes() {
                    [] => self.needs.suit_file(descriptor(0)),
                    [first, ..] => {
                        (*first == b'/' || descriptor(0) == libc::AT_FDCWD.into()) && self.needs.suit_path(path)
                    }
                }),
                Program::Shell => self.needs.suit_path(SHELL),
            };
            let mut sessions = environment.iter().filter_map(|item| value_of(*item, VARIABLE.as_bytes()));
            let session = sessions.find_map(|rest| rest.strip_prefix(b"="));
            fits && session.is_some_and(loadable::is_session_open) && self.needs.are_in_reach() && self.reserve()
        }
    }
}

/// Runs `work` with `words` words of the caller's stack. After `vfork`, any other memory would be the parent's.
fn with_stack_words<F: FnMut(*mut usize) -> usize>(words: usize, mut work: F) -> usize {
    extern "C" fn call<F: FnMut(*mut usize) -> usize>(space: *mut usize, work: &mut F) -> usize {
        work(space)
    }
    #[unsafe(naked)]
    unsafe extern "C" fn reserve(bytes: usize, work: *mut c_void, call: *const ()) -> usize {
        std::arch::naked_asm!(
            ".cfi_startproc",
            "push rbp",
            ".cfi_def_cfa_offset 16",
            ".cfi_offset rbp, -16",
            "mov rbp, rsp",
            ".cfi_def_cfa_register rbp",
            "sub rsp, rdi",
            "and rsp, -16",
            "mov rdi, rsp",
            "call rdx",
            "leave",
            ".cfi_def_cfa rsp, 8",
            "ret",
            ".cfi_endproc",
        )
    }
    // SAFETY: `call` has the signature that `reserve` gives it, for this closure.
    unsafe { reserve(8 * words, (&raw mut work).cast(), call::<F> as *const ()) }
}

/// `None` means that the original is to run. Otherwise the call has been made without the agent, with this result.
///
/// # Safety
/// The program is calling `original` with these arguments, and `start` describes that function.
pub unsafe fn divert(start: Start, call: &Call, original: usize) -> Option<usize> {
    let preloaded = PRELOADED.get()?;
    // SAFETY: the caller's promise.
    unsafe {
        let listed = if start.is_variadic { (1..).take_while(|at| call.get(*at) != 0).count() } else { 0 };
        let environment = items(match start.environment {
            Environment::Inherited => environ,
            Environment::At(at) => call.get(at) as List,
            Environment::Last => call.get(listed + 2) as List,
        });
        // Of several, the loader takes the last.
        let value = environment.iter().rev().find_map(|item| preloaded.listed_in(*item))?;
        let mut suits = false;
        keeping_errno(|| {
            // In a sandbox that has silenced the agent, not even asking is safe.
            suits = presence::is_active() && preloaded.suits(start.program, &call.arguments, environment);
            None
        });
        if suits {
            return None;
        }
        if let Program::Shell = start.program {
            // These take no environment. What keeps the agent from the shell keeps it from every other program too.
            preloaded.leave_environment();
            return None;
        }
        let (variables, text) = (listed + 1, listed + environment.len() + 2);
        Some(with_stack_words(text + (PRELOAD.len() + value.len()) / 8 + 1, |space| {
            (0..=listed).for_each(|at| space.add(at).write(if at < listed { call.get(at + 1) } else { 0 }));
            let variable = without(value, &preloaded.entry).map(|bytes| {
                bytes.chain([0]).enumerate().for_each(|(at, byte)| space.add(text).cast::<u8>().add(at).write(byte));
                space.add(text) as usize
            });
            let kept = environment
                .iter()
                .filter_map(|item| if preloaded.listed_in(*item).is_some() { variable } else { Some(*item as usize) });
            kept.chain([0]).enumerate().for_each(|(at, item)| space.add(variables + at).write(item));
            run(start, call.arguments, original, space as usize, space.add(variables) as usize)
        }))
    }
}

/// Makes the call with another environment. `list` has a variadic function's arguments.
///
/// # Safety
/// As for [`divert`].
unsafe fn run(start: Start, mut registers: [usize; 6], original: usize, list: usize, environment: usize) -> usize {
    // SAFETY: the caller's promise. A function ignores the registers that it does not take.
    unsafe {
        if let Environment::At(at) = start.environment {
            registers[at] = environment;
            let original: extern "C" fn(usize, usize, usize, usize, usize, usize) -> usize =
                std::mem::transmute(original);
            let [a, b, c, d, e, f] = registers;
            return original(a, b, c, d, e, f);
        }
        let list = if start.is_variadic { list } else { registers[1] } as List;
        // These come back through their wrappers, which find nothing more to do.
        let execute = if let Program::Name(_) = start.program { libc::execvpe } else { libc::execve };
        execute(registers[0] as *const c_char, list, environment as List) as usize
    }
}
