//! Holds back what FFmpeg says about a frame that is decoded ahead, until the program asks for that frame.
//!
//! A decoder may hand a packet to a thread of its own, which speaks later. That thread gets a copy of the codec
//! context's `opaque` field with each packet, and OpenCV does not use the field. So a ticket's number travels there.

use super::proxy::word;
use outboard_agent_process::{memory, system};
use std::cell::Cell;
use std::collections::BTreeMap;
use std::ffi::{CStr, CString, c_char, c_void};
use std::sync::atomic::{AtomicU64, AtomicUsize, Ordering::*};
use std::sync::{Mutex, MutexGuard, OnceLock, PoisonError};

const LIBRARY: &CStr = c"libavutil.so.57";
/// Where `opaque` is in an `AVCodecContext`.
const OPAQUE: usize = 48;
/// The top half of every ticket's number, and of no pointer.
const TAG: u64 = 0x6f75_7462 << 32;
/// A ticket that was dropped is remembered until so many more have been issued. No decoder lags further.
const MEMORY: u64 = 4096;
const LINE_BYTES: usize = 4096;

type FormatLine = unsafe extern "C" fn(usize, i32, *const c_char, *mut c_void, *mut u8, i32, &mut i32) -> i32;

struct Library {
    /// The variable that `av_log_set_callback` sets.
    callback: &'static AtomicUsize,
    log: unsafe extern "C" fn(usize, i32, *const c_char, ...),
    level: unsafe extern "C" fn() -> i32,
    format_line: FormatLine,
}

struct Message {
    /// A codec context, which lives as long as the capture. For any other, this is zero and the text names it.
    context: usize,
    level: i32,
    text: CString,
}

enum Fate {
    Held(Vec<Message>),
    Dropped,
}

static FOUND: OnceLock<Option<Library>> = OnceLock::new();
static DEFAULT_CALLBACK: AtomicUsize = AtomicUsize::new(0);
static CODEC_CLASS: AtomicUsize = AtomicUsize::new(0);
static ISSUED: AtomicU64 = AtomicU64::new(1);
/// A ticket that is not here has been released.
static FATES: Mutex<BTreeMap<u64, Fate>> = Mutex::new(BTreeMap::new());

thread_local! {
    static CURRENT: Cell<u64> = const { Cell::new(0) };
    /// The context of a message that is let out may be at work on a later ticket.
    static IS_RELEASING: Cell<bool> = const { Cell::new(false) };
}

unsafe extern "C" {
    fn vsnprintf(text: *mut u8, len: usize, format: *const c_char, arguments: *mut c_void) -> i32;
}

fn fates() -> MutexGuard<'static, BTreeMap<u64, Fate>> {
    FATES.lock().unwrap_or_else(PoisonError::into_inner)
}

/// FFmpeg has no getter for its callback. The setter has one store of its argument, `mov [rip + distance], rdi`.
/// The variable is written only if it is found to hold the default callback.
fn callback_variable(setter: usize) -> Option<usize> {
    memory::copy(setter, 48).windows(7).enumerate().find_map(|(at, instruction)| {
        let [0x48, 0x89, 0x3d, a, b, c, d] = *instruction else { return None };
        let variable = (setter + at + 7).checked_add_signed(i32::from_le_bytes([a, b, c, d]) as isize)?;
        (variable.is_multiple_of(8) && word(variable).is_some()).then_some(variable)
    })
}

fn library() -> Option<&'static Library> {
    // SAFETY: the library is loaded already, and stays so. Its functions have these signatures.
    let find = || unsafe {
        let handle = libc::dlopen(LIBRARY.as_ptr(), libc::RTLD_LAZY | libc::RTLD_NOLOAD);
        let symbol = |name: &CStr| {
            (!handle.is_null()).then(|| libc::dlsym(handle, name.as_ptr()) as usize).filter(|at| *at != 0)
        };
        DEFAULT_CALLBACK.store(symbol(c"av_log_default_callback")?, Relaxed);
        Some(Library {
            callback: AtomicUsize::from_ptr(callback_variable(symbol(c"av_log_set_callback")?)? as *mut usize),
            log: std::mem::transmute::<usize, unsafe extern "C" fn(usize, i32, *const c_char, ...)>(symbol(c"av_log")?),
            level: std::mem::transmute::<usize, unsafe extern "C" fn() -> i32>(symbol(c"av_log_get_level")?),
            format_line: std::mem::transmute::<usize, FormatLine>(symbol(c"av_log_format_line2")?),
        })
    };
    FOUND.get_or_init(find).as_ref()
}

/// Stands for one call of the decoder. Dropping it unreleased discards the messages.
#[derive(Default)]
pub struct Ticket(u64);

impl Ticket {
    /// Its messages are discarded at once, without a lock that a fork could have left held.
    pub const SILENT: Ticket = Ticket(TAG);

    pub fn new() -> Ticket {
        let number = TAG | ISSUED.fetch_add(1, Relaxed) & u64::from(u32::MAX);
        let mut fates = fates();
        fates.retain(|older, fate| matches!(fate, Fate::Held(_)) || older + MEMORY > number);
        fates.insert(number, Fate::Held(Vec::new()));
        Ticket(number)
    }

    /// Lets its messages out: those so far, and any that come later.
    pub fn release(&self) {
        let Some((Fate::Held(messages), library)) = fates().remove(&self.0).zip(library()) else { return };
        IS_RELEASING.set(true);
        for message in messages {
            // SAFETY: the context is null or alive, and the format takes one C string.
            unsafe { (library.log)(message.context, message.level, c"%s".as_ptr(), message.text.as_ptr()) };
        }
        IS_RELEASING.set(false);
    }
}

impl Drop for Ticket {
    fn drop(&mut self) {
        if self.0 > TAG {
            fates().entry(self.0).and_modify(|fate| *fate = Fate::Dropped);
        }
    }
}

/// One decoder's messages.
pub struct Log {
    codec_context: usize,
}

impl Log {
    /// `None` if the program has a callback of its own, which could tell the thread and the time of each message.
    pub fn of(codec_context: usize) -> Option<Log> {
        let (library, log) = (library()?, Log { codec_context });
        (word(codec_context.checked_add(OPAQUE)?)? == 0).then_some(())?;
        CODEC_CLASS.store(word(codec_context)?, Relaxed);
        let _ = library.callback.compare_exchange(
            DEFAULT_CALLBACK.load(Relaxed),
            callback as *const () as usize,
            SeqCst,
            SeqCst,
        );
        log.is_ours().then_some(log)
    }

    pub fn is_ours(&self) -> bool {
        library().is_some_and(|library| library.callback.load(Relaxed) == callback as *const () as usize)
    }

    /// `work` has the decoder to itself, and what that makes it say goes on the ticket.
    pub fn holding<T>(&self, ticket: &Ticket, work: impl FnOnce() -> T) -> T {
        let mark = |number: u64| {
            CURRENT.set(number);
            // SAFETY: the field is the user's, and the context lives as long as the capture.
            unsafe { ((self.codec_context + OPAQUE) as *mut u64).write_volatile(number) };
        };
        mark(ticket.0);
        let result = work();
        mark(0);
        result
    }
}

/// Says whether it has taken the message.
unsafe extern "C" fn hold(context: usize, level: i32, format: *const c_char, arguments: *mut c_void) -> bool {
    let Some(library) = library() else { return false };
    // SAFETY: a context is null or starts with its class, and the arguments suit the format.
    unsafe {
        if IS_RELEASING.get() || level >= 0 && level & 0xff > (library.level)() {
            return false;
        }
        let is_codec = context != 0 && *(context as *const usize) == CODEC_CLASS.load(Relaxed);
        let number = if is_codec { ((context + OPAQUE) as *const u64).read_volatile() } else { CURRENT.get() };
        if number == TAG || number >> 32 != TAG >> 32 {
            return number == TAG;
        }
        system::without_signals(|| {
            let mut fates = fates();
            let Some(fate) = fates.get_mut(&number) else { return false };
            let Fate::Held(messages) = fate else { return true };
            let mut line = vec![0; LINE_BYTES];
            if is_codec {
                vsnprintf(line.as_mut_ptr(), LINE_BYTES, format, arguments);
            } else {
                let starts_line = messages.last().is_none_or(|last| last.text.to_bytes().ends_with(b"\n"));
                let text = line.as_mut_ptr();
                (library.format_line)(
                    context,
                    level,
                    format,
                    arguments,
                    text,
                    LINE_BYTES as i32,
                    &mut starts_line.into(),
                );
            }
            let text = CStr::from_bytes_until_nul(&line).unwrap_or_default().into();
            messages.push(Message { context: if is_codec { context } else { 0 }, level, text });
            true
        })
    }
}

/// Any other message goes on by a jump, since printing it may end in a cancellation.
#[unsafe(naked)]
unsafe extern "C" fn callback() {
    std::arch::naked_asm!(
        ".cfi_startproc", "endbr64", "push rdi; push rsi; push rdx; push rcx; push rax", ".cfi_def_cfa_offset 48",
        "call {hold}",
        "pop rcx; pop rcx; pop rdx; pop rsi; pop rdi", ".cfi_def_cfa_offset 8",
        "test al, al; jnz 2f; jmp [rip + {default}]",
        "2: ret", ".cfi_endproc",
        hold = sym hold,
        default = sym DEFAULT_CALLBACK,
    )
}
