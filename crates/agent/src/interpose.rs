//! The few C library functions that the agent wraps. `dlopen` is not one: it depends on who calls it.

use crate::endings;
use crate::memory::without_signals;
use crate::sampler::{self, SIGNAL, THREADS};
use libc::{pthread_attr_t, pthread_t, sigaction as Action, sigset_t};
use std::ffi::{CStr, c_char, c_void};
use std::sync::Mutex;
use std::sync::atomic::{AtomicBool, AtomicU32, AtomicUsize, Ordering::Relaxed};

type Start = extern "C" fn(*mut c_void) -> *mut c_void;

/// What the program believes the sampling signal's action to be.
static PROGRAM_ACTION: Mutex<Option<Action>> = Mutex::new(None);
static HANDLERS_UNMASKED: AtomicBool = AtomicBool::new(false);
static SAMPLING: AtomicBool = AtomicBool::new(false);
/// Not null where the program believes that the thread blocks the sampling signal.
static BLOCKED_KEY: AtomicU32 = AtomicU32::new(0);

pub fn look_up(handle: *mut c_void, name: &CStr) -> usize {
    // SAFETY: the handle is one of the two that need no library, and the name is a C string.
    unsafe { libc::dlsym(handle, name.as_ptr()) as usize }
}

macro_rules! originals {
    ($($name:ident $symbol:literal: fn($($argument:ty),*) -> $result:ty;)*) => {
        $(pub fn $name() -> unsafe extern "C" fn($($argument),*) -> $result {
            static ADDRESS: AtomicUsize = AtomicUsize::new(0);
            if ADDRESS.load(Relaxed) == 0 {
                ADDRESS.store(look_up(libc::RTLD_NEXT, $symbol), Relaxed);
            }
            // SAFETY: the C library, which this library links, defines the function with this signature.
            unsafe { std::mem::transmute::<usize, unsafe extern "C" fn($($argument),*) -> $result>(ADDRESS.load(Relaxed)) }
        })*

        /// Looking them up later would not be safe in a signal handler.
        pub fn find_originals() {
            $($name();)*
        }
    };
}

originals! {
    real_pthread_create c"pthread_create": fn(*mut pthread_t, *const pthread_attr_t, Start, *mut c_void) -> i32;
    real_sigaction c"sigaction": fn(i32, *const Action, *mut Action) -> i32;
    real_signal c"signal": fn(i32, usize) -> usize;
    real_sysv_signal c"__sysv_signal": fn(i32, usize) -> usize;
    real_pthread_sigmask c"pthread_sigmask": fn(i32, *const sigset_t, *mut sigset_t) -> i32;
    real_sigprocmask c"sigprocmask": fn(i32, *const sigset_t, *mut sigset_t) -> i32;
    real_dlclose c"dlclose": fn(*mut c_void) -> i32;
    real_unshare c"unshare": fn(i32) -> i32;
    real_setns c"setns": fn(i32, i32) -> i32;
}

/// Sanitisers keep their own account of signals, threads and memory.
pub fn is_sanitised() -> bool {
    // SAFETY: weak references, which are null where no library defines them. They are only compared.
    let addresses: [usize; 3] = unsafe {
        let (asan, tsan, msan);
        std::arch::asm!(
            ".weak __asan_init", ".weak __tsan_init", ".weak __msan_init",
            "mov {}, [rip + __asan_init@GOTPCREL]", "mov {}, [rip + __tsan_init@GOTPCREL]", "mov {}, [rip + __msan_init@GOTPCREL]",
            out(reg) asan, out(reg) tsan, out(reg) msan,
        );
        [asan, tsan, msan]
    };
    addresses != [0; 3]
}

/// AddressSanitizer would otherwise abort a child process for not being the first library.
#[unsafe(no_mangle)]
extern "C" fn __asan_default_options() -> *const c_char {
    c"verify_asan_link_order=0".as_ptr()
}

/// Installs the agent's handler, and from then on keeps the program's wishes for the signal on the side.
pub fn take_over_signal(action: &Action) -> bool {
    // SAFETY: the structures are initialised, and the handler is the caller's.
    unsafe {
        let (mut key, mut before, mut mask) = (0, std::mem::zeroed(), std::mem::zeroed());
        if libc::pthread_key_create(&raw mut key, None) != 0 || real_sigaction()(SIGNAL, action, &raw mut before) != 0 {
            return false;
        }
        swap_program_action(Some(before));
        BLOCKED_KEY.store(key, Relaxed);
        if crate::attached::is_attached() {
            return true;
        }
        SAMPLING.store(true, Relaxed);
        real_pthread_sigmask()(libc::SIG_BLOCK, std::ptr::null(), &raw mut mask);
        set_mask(real_pthread_sigmask(), libc::SIG_SETMASK, Some(&mask), std::ptr::null_mut()) == 0
    }
}

pub fn give_back_signal() {
    let Some(action) = swap_program_action(None) else { return };
    // SAFETY: both actions are initialised. Ignoring the signal discards the ticks that are pending.
    unsafe {
        real_sigaction()(SIGNAL, &Action { sa_sigaction: libc::SIG_IGN, ..action }, std::ptr::null_mut());
        real_sigaction()(SIGNAL, &raw const action, std::ptr::null_mut());
    }
}

pub fn real_action(signal: i32) -> Action {
    // SAFETY: only reads the action into a local, for which zeros are valid.
    unsafe {
        let mut action = std::mem::zeroed();
        real_sigaction()(signal, std::ptr::null(), &raw mut action);
        action
    }
}

/// For handlers that were installed before the agent came.
pub fn note_existing_handlers() {
    HANDLERS_UNMASKED.store((1..=64).any(|signal| real_action(signal).sa_flags & libc::SA_NODEFER != 0), Relaxed);
}

/// A handler runs with its own signal blocked, unless the program has asked otherwise.
pub fn may_be_in_handler(context: &libc::ucontext_t) -> bool {
    // SAFETY: the kernel's mask is the first word of the set.
    HANDLERS_UNMASKED.load(Relaxed) || unsafe { (&raw const context.uc_sigmask).cast::<u64>().read() } != 0
}

fn swap_program_action(new: Option<Action>) -> Option<Action> {
    without_signals(|| {
        let mut action = PROGRAM_ACTION.lock().ok()?;
        new.map_or(*action, |new| action.replace(new))
    })
}

pub fn forward_signal(signal: i32, info: &libc::siginfo_t, context: &libc::ucontext_t) {
    if let Some(action) =
        swap_program_action(None).filter(|action| ![libc::SIG_DFL, libc::SIG_IGN].contains(&action.sa_sigaction))
    {
        // SAFETY: the program gave this handler. One that takes only the signal ignores the other arguments.
        unsafe {
            std::mem::transmute::<usize, extern "C" fn(i32, &libc::siginfo_t, &libc::ucontext_t)>(action.sa_sigaction)(
                signal, info, context,
            )
        }
    }
}

#[unsafe(no_mangle)]
unsafe extern "C" fn sigaction(signal: i32, new: *const Action, old: *mut Action) -> i32 {
    // SAFETY: the caller's pointers are null or valid, as for the function that this stands in for.
    unsafe {
        HANDLERS_UNMASKED.fetch_or(new.as_ref().is_some_and(|new| new.sa_flags & libc::SA_NODEFER != 0), Relaxed);
        if signal != SIGNAL || !SAMPLING.load(Relaxed) {
            let result = real_sigaction()(signal, new, old);
            if let Some(old) =
                old.as_mut().filter(|old| result == 0 && endings::disguise(old.sa_sigaction) != old.sa_sigaction)
            {
                (old.sa_sigaction, old.sa_flags) = (libc::SIG_DFL, 0);
            }
            endings::guard(signal);
            return result;
        }
        if let (Some(before), Some(old)) = (swap_program_action(new.as_ref().copied()), old.as_mut()) {
            *old = before;
        }
    }
    0
}

fn set_handler(original: unsafe extern "C" fn(i32, usize) -> usize, signal: i32, handler: usize) -> usize {
    // SAFETY: passes the caller's arguments on. An action of zeros is valid.
    unsafe {
        if signal != SIGNAL || !SAMPLING.load(Relaxed) {
            let old = original(signal, handler);
            endings::guard(signal);
            return endings::disguise(old);
        }
        swap_program_action(Some(Action { sa_sigaction: handler, ..std::mem::zeroed() }))
            .map_or(libc::SIG_DFL, |old| old.sa_sigaction)
    }
}

#[unsafe(no_mangle)]
extern "C" fn signal(signal: i32, handler: usize) -> usize {
    set_handler(real_signal(), signal, handler)
}

#[unsafe(no_mangle)]
extern "C" fn __sysv_signal(signal: i32, handler: usize) -> usize {
    HANDLERS_UNMASKED.store(true, Relaxed);
    set_handler(real_sysv_signal(), signal, handler)
}

/// A tick that is left pending would end a `sigsuspend` or `sigwait`, so the signal is blocked in name only.
///
/// # Safety
/// `old` is null or writable.
unsafe fn set_mask(
    original: unsafe extern "C" fn(i32, *const sigset_t, *mut sigset_t) -> i32,
    how: i32,
    new: Option<&sigset_t>,
    old: *mut sigset_t,
) -> i32 {
    let (mut new, key) = (new.copied(), BLOCKED_KEY.load(Relaxed));
    // SAFETY: the caller's promise. The new mask is a local copy.
    unsafe {
        let sampling = SAMPLING.load(Relaxed);
        let was_blocked = sampling && !libc::pthread_getspecific(key).is_null();
        let named = new.as_ref().map(|new| libc::sigismember(new, SIGNAL) == 1);
        if let Some(new) = new.as_mut().filter(|_| sampling && how != libc::SIG_UNBLOCK) {
            libc::sigdelset(new, SIGNAL);
        }
        let result = original(how, new.as_ref().map_or(std::ptr::null(), std::ptr::from_ref), old);
        if result == 0 && was_blocked && !old.is_null() {
            libc::sigaddset(old, SIGNAL);
        }
        if let Some(named) = named.filter(|named| sampling && result == 0 && (*named || how == libc::SIG_SETMASK)) {
            libc::pthread_setspecific(key, usize::from(named && how != libc::SIG_UNBLOCK) as *mut c_void);
        }
        result
    }
}

#[unsafe(no_mangle)]
unsafe extern "C" fn pthread_sigmask(how: i32, new: Option<&sigset_t>, old: *mut sigset_t) -> i32 {
    // SAFETY: as for the function that this stands in for.
    unsafe { set_mask(real_pthread_sigmask(), how, new, old) }
}

#[unsafe(no_mangle)]
unsafe extern "C" fn sigprocmask(how: i32, new: Option<&sigset_t>, old: *mut sigset_t) -> i32 {
    // SAFETY: as for the function that this stands in for.
    unsafe { set_mask(real_sigprocmask(), how, new, old) }
}

#[repr(C)]
struct Handover {
    start: Start,
    argument: *mut c_void,
}

/// The program's start function, its argument, and whether the thread inherits the signal as blocked.
type Parcel = (Handover, *mut c_void);

extern "C" fn prepare_thread(parcel: *mut Parcel) -> Handover {
    // SAFETY: `pthread_create` below made the parcel with `malloc`, for this thread alone.
    unsafe {
        let (handover, blocked) = parcel.read();
        libc::free(parcel.cast());
        libc::pthread_setspecific(BLOCKED_KEY.load(Relaxed), blocked);
        crate::keeping_errno(|| {
            sampler::start_thread();
            None
        });
        handover
    }
}

/// Jumps to the program's function, so that `pthread_exit` and cancellation unwind through no frame of ours.
#[unsafe(naked)]
extern "C" fn thread_start(parcel: *mut c_void) -> *mut c_void {
    std::arch::naked_asm!("endbr64", "push rax", "call {}", "pop rcx", "mov rdi, rdx", "jmp rax", sym prepare_thread)
}

#[unsafe(no_mangle)]
unsafe extern "C" fn pthread_create(
    thread: *mut pthread_t,
    attributes: *const pthread_attr_t,
    start: Start,
    argument: *mut c_void,
) -> i32 {
    THREADS.fetch_add(1, Relaxed);
    sampler::note_start(start as usize);
    // SAFETY: passes the caller's arguments on. The parcel comes from the program's allocator, because a tick may
    // need the agent's at any moment.
    unsafe {
        let parcel = if SAMPLING.load(Relaxed) {
            libc::malloc(size_of::<Parcel>()).cast::<Parcel>()
        } else {
            std::ptr::null_mut()
        };
        if parcel.is_null() {
            return real_pthread_create()(thread, attributes, start, argument);
        }
        parcel.write((Handover { start, argument }, libc::pthread_getspecific(BLOCKED_KEY.load(Relaxed))));
        let error = real_pthread_create()(thread, attributes, thread_start, parcel.cast());
        if error != 0 {
            THREADS.fetch_sub(1, Relaxed);
            libc::free(parcel.cast());
        }
        error
    }
}

#[unsafe(no_mangle)]
unsafe extern "C" fn dlclose(handle: *mut c_void) -> i32 {
    // SAFETY: passes the caller's argument on.
    crate::service::while_unmapping(|| unsafe { real_dlclose()(handle) })
}

#[unsafe(no_mangle)]
extern "C" fn unshare(flags: i32) -> i32 {
    crate::launch::dismiss_team();
    // SAFETY: passes the caller's argument on.
    unsafe { real_unshare()(flags) }
}

#[unsafe(no_mangle)]
extern "C" fn setns(fd: i32, kind: i32) -> i32 {
    crate::launch::dismiss_team();
    // SAFETY: passes the caller's arguments on.
    unsafe { real_setns()(fd, kind) }
}
