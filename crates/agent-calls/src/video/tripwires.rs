//! Makes the program wait for the frames that are written behind, before it calls the C library for anything but
//! computing. It cannot look at the file, print, or tell another process anything without such a call.
//!
//! Each module's linkage slots for those functions are pointed at thunks. Only a process that writes behind has them.

use super::endings::{FRAMES_QUEUED, FRAMES_WRITTEN};
use crate::linkage::{self, Module, word};
use outboard_agent_mailbox as mailbox;
use outboard_os::{Mapping, PAGE};
use std::sync::Mutex;
use std::sync::atomic::{AtomicU32, AtomicUsize, Ordering::*};

/// One for each watched slot of each module. A judgement: it leaves room for hundreds of libraries.
const MAX_WIRES: usize = 1 << 14;
const THUNK_BYTES: usize = 16;
/// The thunks, and a page for the jump that they share. The functions that they go on to come after that.
const CODE_BYTES: usize = MAX_WIRES * THUNK_BYTES + PAGE;
/// A judgement: it is far less than a frame takes to encode.
const NAP_NANOS: u32 = 100_000;
/// An encoder that takes longer is stuck, perhaps on a lock that the waiting thread holds.
const MOST_NAPS: u32 = 100_000;

const C_LIBRARIES: [&[u8]; 4] = [b"libc.so.", b"libpthread.so.", b"librt.so.", b"libdl.so."];
/// Its `fe...` functions read the flags that the encoder raises.
const MATH_LIBRARY: &[u8] = b"libm.so.";
/// It calls the system only to hand work to its threads.
const THREAD_POOL: &[u8] = b"/libtbb";
/// How the names start of functions that stay within the process.
const HARMLESS: &str = "mem str wcs wmem bcmp __mem __str malloc calloc realloc free posix_memalign aligned_alloc \
    madvise munmap pthread_mutex pthread_cond pthread_rwlock pthread_once pthread_self pthread_getspecific \
    pthread_setspecific sched_ sysconf getenv __errno_location __ctype_ __cxa_ __libc_start_main clock gettimeofday \
    time snprintf vsnprintf sprintf __snprintf __vsnprintf __sprintf qsort bsearch rand mcount __fentry__";
/// It starts like one of those, and sends signals.
const NOT_HARMLESS: &[u8] = b"timer";

/// The floating-point flags that the encoder has raised, and the program's thread has not yet been given.
pub static OWED_FLAGS: AtomicU32 = AtomicU32::new(0);
/// Other threads are the libraries' own, and the encoder may be waiting for them.
static WRITING_THREAD: AtomicUsize = AtomicUsize::new(0);
static WIRES: Mutex<Option<Wires>> = Mutex::new(None);

struct Wires {
    table: Mapping,
    used: usize,
    /// The loader's count of the modules that it has added and removed, when they were last gone through.
    changes: u64,
    /// Slots and their wires, where the loader will put the function in place of the thunk at the first call.
    unbound: Vec<(usize, usize)>,
    is_complete: bool,
}

/// Waits, and goes on to the function in R11. It keeps every register that may hold an argument.
#[unsafe(naked)]
unsafe extern "C" fn tripped() {
    std::arch::naked_asm!(
        ".cfi_startproc", "endbr64",
        "mov r10, fs:[0]; cmp r10, [rip + {thread}]; jne 4f",
        "push rax; push rcx; push rsi; push rdi; push rdx; push r8; push r11; push {nanos}; push 0", ".cfi_def_cfa_offset 80",
        "mov r8d, {naps}",
        "2: mov rax, [rip + {written}]; cmp rax, [rip + {queued}]; jae 3f",
        "mov eax, {nanosleep}; xor edi, edi; xor esi, esi; mov rdx, rsp; xor r10d, r10d; syscall; dec r8d; jnz 2b",
        "3: xor eax, eax; xchg eax, [rip + {owed}]; stmxcsr [rsp]; or [rsp], eax; ldmxcsr [rsp]",
        "add rsp, 16; pop r11; pop r8; pop rdx; pop rdi; pop rsi; pop rcx; pop rax", ".cfi_def_cfa_offset 8",
        "4: jmp r11", ".cfi_endproc",
        thread = sym WRITING_THREAD,
        written = sym FRAMES_WRITTEN,
        queued = sym FRAMES_QUEUED,
        owed = sym OWED_FLAGS,
        nanos = const NAP_NANOS,
        naps = const MOST_NAPS,
        nanosleep = const libc::SYS_clock_nanosleep,
    )
}

fn is_watched(library: &[u8], function: &[u8]) -> bool {
    static STEMS: std::sync::LazyLock<Vec<&str>> = std::sync::LazyLock::new(|| HARMLESS.split(' ').collect());
    let is_harmless =
        || STEMS.iter().any(|stem| function.starts_with(stem.as_bytes())) && !function.starts_with(NOT_HARMLESS);
    library.starts_with(MATH_LIBRARY) && function.starts_with(b"fe")
        || C_LIBRARIES.iter().any(|name| library.starts_with(name)) && !is_harmless()
}

impl Wires {
    fn new() -> Option<Wires> {
        let mut code = Vec::with_capacity(CODE_BYTES);
        for wire in 0..MAX_WIRES {
            code.extend([0xf3, 0x0f, 0x1e, 0xfa, 0x4c, 0x8b, 0x1d]); // endbr64; mov r11, [target]
            code.extend(((CODE_BYTES + 8 * wire - code.len() - 4) as u32).to_le_bytes());
            code.push(0xe9); // jmp shared
            code.extend(((MAX_WIRES * THUNK_BYTES - code.len() - 4) as u32).to_le_bytes());
        }
        code.extend([0xff, 0x25, 0, 0, 0, 0]); // shared: jmp [rip]
        code.extend((tripped as *const () as usize).to_le_bytes());
        let mut table = Mapping::private(CODE_BYTES + 8 * MAX_WIRES)?;
        table.seal_code(&code)?;
        Some(Wires { table, used: 0, changes: 0, unbound: Vec::new(), is_complete: false })
    }

    fn thunk(&self, wire: usize) -> usize {
        self.table.address() + wire * THUNK_BYTES
    }

    fn target(&self, wire: usize) -> &AtomicUsize {
        word(self.table.address() + CODE_BYTES + 8 * wire)
    }

    /// The slot is writable.
    fn connect(&self, slot: usize, wire: usize) {
        self.target(wire).store(word(slot).load(SeqCst), SeqCst);
        word(slot).store(self.thunk(wire), SeqCst);
    }

    fn lay_in(&mut self, module: &Module) -> Option<()> {
        let slots = module.slots(is_watched).unwrap_or_default();
        (self.used + slots.len() <= MAX_WIRES).then_some(())?;
        module.changing(&slots, || {
            // A weak reference that nothing defines is null.
            for &slot in slots.iter().filter(|slot| word(**slot).load(SeqCst) != 0) {
                let mut wire = word(slot).load(SeqCst).wrapping_sub(self.thunk(0)) / THUNK_BYTES;
                if wire >= self.used {
                    wire = self.used;
                    self.used += 1;
                    self.connect(slot, wire);
                }
                if !module.sealed().contains(&slot) && module.holds(self.target(wire).load(SeqCst)) {
                    self.unbound.push((slot, wire));
                }
            }
        })
    }

    fn lay(&mut self) {
        self.unbound.clear();
        self.is_complete = true;
        linkage::each_module(|module| {
            let is_exempt = module.holds(tripped as *const () as usize) || module.is_named(THREAD_POOL);
            self.is_complete = self.is_complete && (is_exempt || self.lay_in(module).is_some());
        });
    }
}

/// Says whether every wire is in place for the calling thread. Call it before each frame is put behind.
pub fn arm() -> bool {
    let Ok(mut wires) = WIRES.try_lock() else { return false };
    if wires.is_none() {
        *wires = Wires::new();
    }
    let Some(wires) = wires.as_mut() else { return false };
    let changes = linkage::generation();
    if changes != wires.changes {
        if mailbox::try_with(|_| wires.lay()).is_none() {
            return false;
        }
        wires.changes = changes;
    }
    for &(slot, wire) in wires.unbound.iter().filter(|(slot, wire)| word(*slot).load(Relaxed) != wires.thunk(*wire)) {
        wires.connect(slot, wire);
    }
    // SAFETY: has no arguments and cannot fail. In glibc, a thread's handle is its thread pointer.
    WRITING_THREAD.store(unsafe { libc::pthread_self() } as usize, Relaxed);
    wires.is_complete
}
