//! The C library functions that the agent wraps. `dlopen` is not one: it depends on who calls it.

use crate::actions::{self, Action};
use crate::children;
use crate::signal_stack::{self, SignalStack};
use crate::suspension::{self, Suspension};
use crate::system::{bit, with_errno};
use crate::{endings, presence, sampler, sandbox, threads};
use libc::{pthread_attr_t, pthread_t};
use std::ffi::{CStr, c_char, c_void};
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

type Start = extern "C" fn(*mut c_void) -> *mut c_void;

/// The C library's `dlsym`, which has a wrapper and so cannot find itself.
fn real_dlsym() -> unsafe extern "C" fn(*mut c_void, *const c_char) -> usize {
    static ADDRESS: AtomicUsize = AtomicUsize::new(0);
    // SAFETY: both names are C strings, and every glibc has the function in its first version.
    unsafe {
        if ADDRESS.load(Relaxed) == 0 {
            ADDRESS.store(libc::dlvsym(libc::RTLD_NEXT, c"dlsym".as_ptr(), c"GLIBC_2.2.5".as_ptr()) as usize, Relaxed);
        }
        std::mem::transmute::<usize, unsafe extern "C" fn(*mut c_void, *const c_char) -> usize>(ADDRESS.load(Relaxed))
    }
}

fn look_up(handle: *mut c_void, name: &CStr) -> usize {
    // SAFETY: the handle is one that needs no library, or the program's own, and the name is a C string.
    unsafe { real_dlsym()(handle, name.as_ptr()) }
}

/// Python's `ctypes` asks the C library itself for its functions, and could then set a filter unseen.
extern "C" fn look_up_wrapped(handle: *mut c_void, name: *const c_char) -> usize {
    // SAFETY: the wrapper of `dlsym` has read it as a C string.
    let name = unsafe { CStr::from_ptr(name) };
    let (next, found) = (look_up(libc::RTLD_NEXT, name), look_up(handle, name));
    match name.to_bytes() {
        b"prctl" if found == next => prctl as *const () as usize,
        b"syscall" if found == next => syscall as *const () as usize,
        _ => found,
    }
}

/// The next definition of a function, whose name ends with a zero.
fn original(known: &AtomicUsize, name: &str) -> usize {
    if known.load(Relaxed) == 0 {
        known.store(look_up(libc::RTLD_NEXT, CStr::from_bytes_with_nul(name.as_bytes()).unwrap_or_default()), Relaxed);
    }
    known.load(Relaxed)
}

macro_rules! originals {
    ($($name:ident $symbol:ident: fn($($argument:ty),*) -> $result:ty;)*) => {
        $(pub fn $name() -> unsafe extern "C" fn($($argument),*) -> $result {
            static ADDRESS: AtomicUsize = AtomicUsize::new(0);
            let address = original(&ADDRESS, concat!(stringify!($symbol), "\0"));
            // SAFETY: the C library, which this library links, defines the function with this signature.
            unsafe { std::mem::transmute::<usize, unsafe extern "C" fn($($argument),*) -> $result>(address) }
        })*

        fn find_called() {
            $($name();)*
        }
    };
}

originals! {
    real_pthread_create pthread_create: fn(*mut pthread_t, *const pthread_attr_t, Start, *mut c_void) -> i32;
    real_thrd_create thrd_create: fn(*mut pthread_t, usize, usize) -> i32;
    real_pthread_cancel pthread_cancel: fn(pthread_t) -> i32;
    real_sigaction sigaction: fn(i32, *const libc::sigaction, *mut libc::sigaction) -> i32;
    real_signal signal: fn(i32, usize) -> usize;
    real_sysv_signal __sysv_signal: fn(i32, usize) -> usize;
    real_sigset sigset: fn(i32, usize) -> usize;
    real_siglongjmp siglongjmp: fn(usize, i32) -> ();
    real_kill kill: fn(i32, i32) -> i32;
    real_dlclose dlclose: fn(*mut c_void) -> i32;
}

/// A call's registers and return address, as [`watched`] saves them.
#[repr(C)]
pub struct Call {
    pub arguments: [usize; 6],
    rax: usize,
    return_address: usize,
}

impl Call {
    /// # Safety
    /// The call has so many integer arguments.
    pub unsafe fn get(&self, at: usize) -> usize {
        let others = (&raw const self.return_address) as usize + 8;
        // SAFETY: the caller's promise.
        self.arguments.get(at).copied().unwrap_or_else(|| unsafe { *(others as *const usize).add(at - 6) })
    }
}

/// Takes the place of a function whose call has been made already.
#[unsafe(naked)]
extern "C" fn just_return() {
    std::arch::naked_asm!(".cfi_startproc", "endbr64", "ret", ".cfi_endproc")
}

/// Wrappers that look at a call, and then jump to the original or to the function that they choose. They leave no frame,
/// so they suit functions that are variadic, that unwind, or that do not return once.
macro_rules! watched {
    ($($($name:ident)* => $watch:expr;)*) => {
        $($(#[allow(non_snake_case)] mod $name {
            use super::*;

            pub fn next() -> usize {
                static ADDRESS: AtomicUsize = AtomicUsize::new(0);
                original(&ADDRESS, concat!(stringify!($name), "\0"))
            }

            extern "C" fn target(call: &mut Call) -> usize {
                let (watch, mut chosen): (fn(&Call) -> Option<usize>, _) = ($watch, 0);
                crate::keeping_errno(|| {
                    chosen = watch(call).unwrap_or_else(next);
                    None
                });
                let start = const { children::Start::of(stringify!($name)) };
                // SAFETY: the program is making this call, and `call` lies below its other arguments.
                match start.and_then(|start| unsafe { children::divert(start, call, chosen) }) {
                    Some(result) => {
                        call.rax = result;
                        just_return as *const () as usize
                    }
                    None => chosen,
                }
            }

            #[unsafe(naked)]
            #[unsafe(no_mangle)]
            unsafe extern "C" fn $name() {
                std::arch::naked_asm!(
                    ".cfi_startproc", "endbr64",
                    ".irp register, rax, r9, r8, rcx, rdx, rsi, rdi", "push \\register", ".cfi_adjust_cfa_offset 8", ".endr",
                    "mov rdi, rsp", "call {}", "mov r11, rax",
                    ".irp register, rdi, rsi, rdx, rcx, r8, r9, rax", "pop \\register", ".cfi_adjust_cfa_offset -8", ".endr",
                    "jmp r11", ".cfi_endproc",
                    sym target,
                )
            }
        })*)*

        fn find_watched() {
            $($($name::next();)*)*
        }
    };
}

watched! {
    // These end the process or its program, and run no exit handler.
    _exit _Exit quick_exit abort raise => |_| passing(|| endings::finish_writing());
    execve execv execvp execvpe execl execlp execle fexecve execveat => |_| passing(|| {
        endings::finish_writing();
        sampler::before_exec();
    });
    // Like those, these are for `children` to look at.
    posix_spawn posix_spawnp system popen wordexp => |_| None;
    // The first two need a process with one thread. After the third, a helper must not be the one to end the process.
    unshare setns => |_| passing(dismiss_team);
    pthread_exit thrd_exit => |_| passing(|| {
        if presence::is_active() && crate::system::thread_id() as u32 == std::process::id() {
            dismiss_team();
        }
    });
    pthread_cancel => |_| passing(threads::before_cancel);
    __register_atfork => |_| passing(crate::forks::register_first);
    dlsym => |call| {
        let [handle, name, ..] = call.arguments;
        let is_library = ![libc::RTLD_DEFAULT as usize, libc::RTLD_NEXT as usize].contains(&handle);
        // SAFETY: the name is a C string, as for the function that this stands in for.
        let sets_filters = is_library && [c"prctl", c"syscall"].contains(&unsafe { CStr::from_ptr(name as *const c_char) });
        Some(if sets_filters { look_up_wrapped as *const () as usize } else { real_dlsym() as usize })
    };
    clone => |call| passing(|| threads::note_clone(call.arguments[2]));
    sigprocmask pthread_sigmask => |call| passing(|| {
        crate::strays::note_new_mask();
        // SAFETY: the set is null or valid, as for the function that this stands in for.
        if unsafe { (call.arguments[1] as *const u64).as_ref() }.is_some_and(|set| set & bit(sampler::FIRST_SIGNAL) != 0) {
            sampler::leave_first_signal();
        }
    });
    sigsuspend => |call| suspending(call, libc::SYS_rt_sigsuspend, 0);
    ppoll __ppoll_chk => |call| suspending(call, libc::SYS_ppoll, 3);
    pselect => |call| suspending(call, libc::SYS_pselect6, 5);
    epoll_pwait => |call| suspending(call, libc::SYS_epoll_pwait, 4);
    epoll_pwait2 => |call| suspending(call, libc::SYS_epoll_pwait2, 4);
    // It lets a jump go down the address space only if the kernel says that it leaves the signal stack.
    __longjmp_chk => |_| signal_stack::is_on_programs().then(|| real_siglongjmp() as usize);
}

fn passing(work: impl FnOnce()) -> Option<usize> {
    work();
    None
}

fn suspending(call: &Call, number: i64, mask: usize) -> Option<usize> {
    let (return_slot, return_address) = (&raw const call.return_address as usize, call.return_address);
    passing(|| suspension::begin(Suspension { number, mask: call.arguments[mask], return_slot, return_address }))
}

fn dismiss_team() {
    if presence::is_active_here() {
        crate::launch::dismiss_team();
    }
}

/// Looking them up later would not be safe in a signal handler, or after `vfork`.
pub fn find_originals() {
    find_called();
    find_watched();
    original(&NEXT_SYSCALL, "syscall\0");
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

/// The first word of the C library's set is the kernel's.
fn first_word(set: &mut libc::sigset_t) -> &mut u64 {
    // SAFETY: the set is an array of such words.
    unsafe { &mut *std::ptr::from_mut(set).cast() }
}

fn convert(given: &mut libc::sigaction, change: impl FnOnce(Action) -> Action) {
    let action = change(Action {
        handler: given.sa_sigaction,
        flags: actions::flag(given.sa_flags),
        restorer: 0,
        mask: *first_word(&mut given.sa_mask),
    });
    given.sa_sigaction = action.handler;
    given.sa_flags = action.flags as i32;
    *first_word(&mut given.sa_mask) = action.mask;
}

fn before_action_changes(signal: i32) {
    if [sampler::FIRST_SIGNAL, sampler::SIGNAL].contains(&signal) {
        sampler::leave_first_signal();
    }
}

fn as_programs(signal: i32, action: Action) -> Action {
    let action = actions::for_program(signal, action);
    if endings::is_stand_in(action.handler) { Action { handler: libc::SIG_DFL, flags: 0, ..action } } else { action }
}

#[unsafe(no_mangle)]
unsafe extern "C" fn sigaction(signal: i32, new: Option<&libc::sigaction>, old: *mut libc::sigaction) -> i32 {
    before_action_changes(signal);
    let mut new = new.copied();
    new.iter_mut().for_each(|new| convert(new, |action| actions::for_kernel(signal, action)));
    // SAFETY: the caller's pointers are null or valid, as for the function that this stands in for.
    unsafe {
        let result = real_sigaction()(signal, new.as_ref().map_or(std::ptr::null(), std::ptr::from_ref), old);
        if result == 0 {
            old.as_mut().into_iter().for_each(|old| convert(old, |action| as_programs(signal, action)));
            endings::guard(signal);
        }
        result
    }
}

#[unsafe(no_mangle)]
unsafe extern "C" fn __sigaction(signal: i32, new: Option<&libc::sigaction>, old: *mut libc::sigaction) -> i32 {
    // SAFETY: passes the caller's arguments on.
    unsafe { sigaction(signal, new, old) }
}

fn set_handler(original: unsafe extern "C" fn(i32, usize) -> usize, signal: i32, handler: usize) -> usize {
    before_action_changes(signal);
    // SAFETY: passes the caller's arguments on.
    let old = unsafe { original(signal, handler) };
    if old != libc::SIG_ERR {
        actions::adopt_if_wrapping(signal);
        endings::guard(signal);
    }
    as_programs(signal, Action { handler: old, ..Action::default() }).handler
}

macro_rules! handler_setters {
    ($($($name:ident)* => $original:ident;)*) => {
        $($(#[unsafe(no_mangle)]
        extern "C" fn $name(signal: i32, handler: usize) -> usize {
            set_handler($original(), signal, handler)
        })*)*
    };
}

handler_setters! {
    signal bsd_signal ssignal => real_signal;
    sysv_signal __sysv_signal => real_sysv_signal;
    sigset => real_sigset;
}

#[unsafe(no_mangle)]
unsafe extern "C" fn sigaltstack(new: *const SignalStack, old: *mut SignalStack) -> i32 {
    // SAFETY: passes the caller's arguments on.
    with_errno(unsafe { signal_stack::change(new, old) }) as i32
}

#[unsafe(no_mangle)]
unsafe extern "C" fn prctl(option: i32, a: usize, b: usize, c: usize, d: usize) -> i32 {
    // SAFETY: passes the caller's arguments on.
    unsafe { special_call(libc::SYS_prctl, option as usize, a, b, c, d) as i32 }
}

static NEXT_SYSCALL: AtomicUsize = AtomicUsize::new(0);

/// Allocators call it before anything can be looked up, so until then it makes the call itself.
#[unsafe(naked)]
#[unsafe(no_mangle)]
unsafe extern "C" fn syscall() {
    std::arch::naked_asm!(
        ".cfi_startproc", "endbr64",
        ".irp number, {seccomp}, {prctl}, {sigaltstack}, {sigaction}, {unshare}, {setns}", "cmp edi, \\number", "je {special}", ".endr",
        "mov rax, [rip + {next}]", "test rax, rax", "jz 2f", "jmp rax",
        "2: mov rax, rdi; mov rdi, rsi; mov rsi, rdx; mov rdx, rcx; mov r10, r8; mov r8, r9; mov r9, [rsp + 8]",
        "syscall", "mov rdi, rax", "jmp {with_errno}", ".cfi_endproc",
        seccomp = const libc::SYS_seccomp,
        prctl = const libc::SYS_prctl,
        sigaltstack = const libc::SYS_sigaltstack,
        sigaction = const libc::SYS_rt_sigaction,
        unshare = const libc::SYS_unshare,
        setns = const libc::SYS_setns,
        special = sym special_call,
        next = sym NEXT_SYSCALL,
        with_errno = sym with_errno,
    )
}

/// # Safety
/// As for the system call.
unsafe extern "C" fn special_call(number: i64, a: usize, b: usize, c: usize, d: usize, e: usize) -> i64 {
    let (number, operation) = (i64::from(number as i32), a as u32);
    // SAFETY: the caller's promise.
    let plain = || unsafe { crate::system::call(number, [a, b, c, d, e]) };
    with_errno(match number {
        libc::SYS_seccomp if operation == libc::SECCOMP_SET_MODE_FILTER => sandbox::enter(Some(c), plain),
        libc::SYS_seccomp if operation == libc::SECCOMP_SET_MODE_STRICT && b as u32 == 0 => sandbox::enter(None, plain),
        libc::SYS_prctl if operation as i32 == libc::PR_SET_SECCOMP => {
            sandbox::enter((b as u32 != libc::SECCOMP_MODE_STRICT).then_some(c), plain)
        }
        // A filter usually follows.
        libc::SYS_prctl if operation as i32 == libc::PR_SET_NO_NEW_PRIVS => {
            let is_risky = presence::is_active_here() && sandbox::may_set_filter_itself(usize::MAX);
            if is_risky { sandbox::enter(None, plain) } else { plain() }
        }
        // SAFETY: the caller's promise.
        libc::SYS_sigaltstack => unsafe { signal_stack::change(a as *const _, b as *mut _) },
        // SAFETY: the caller's promise.
        libc::SYS_rt_sigaction => unsafe { raw_sigaction(a as i32, b as *const _, c as *mut _, d) },
        libc::SYS_unshare | libc::SYS_setns => {
            dismiss_team();
            plain()
        }
        _ => plain(),
    })
}

/// # Safety
/// The pointers are null or valid.
unsafe fn raw_sigaction(signal: i32, new: *const Action, old: *mut Action, set_bytes: usize) -> i64 {
    before_action_changes(signal);
    // SAFETY: the caller's promise. The new action is a local copy.
    unsafe {
        let new = new.as_ref().map(|new| actions::for_kernel(signal, *new));
        let new = new.as_ref().map_or(0, |new| std::ptr::from_ref(new) as usize);
        let result = crate::system::call(libc::SYS_rt_sigaction, [signal as usize, new, old as usize, set_bytes]);
        old.as_mut().filter(|_| result == 0).into_iter().for_each(|old| *old = as_programs(signal, *old));
        result
    }
}

#[unsafe(no_mangle)]
unsafe extern "C" fn pthread_create(
    thread: *mut pthread_t,
    attributes: *const pthread_attr_t,
    start: usize,
    argument: usize,
) -> i32 {
    // SAFETY: passes the caller's arguments on, or a function and its argument that stand for them.
    threads::create(start, argument, |start, argument| unsafe {
        real_pthread_create()(thread, attributes, std::mem::transmute::<usize, Start>(start), argument as *mut c_void)
    })
}

#[unsafe(no_mangle)]
unsafe extern "C" fn thrd_create(thread: *mut pthread_t, start: usize, argument: usize) -> i32 {
    // SAFETY: as for `pthread_create`.
    threads::create(start, argument, |start, argument| unsafe { real_thrd_create()(thread, start, argument) })
}

/// Alone, the program would lead the group that the launcher leads, so `kill -- -$$` means that group.
#[unsafe(no_mangle)]
extern "C" fn kill(target: i32, signal: i32) -> i32 {
    let program =
        crate::settings().filter(|_| presence::is_active()).map_or(0, |own| own.would_lead_group.load(Relaxed));
    // SAFETY: both take plain numbers.
    unsafe {
        let group = (program > 0 && target == -program).then(|| libc::getpgid(program)).filter(|group| *group > 1);
        real_kill()(group.map_or(target, |group| -group), signal)
    }
}

#[unsafe(no_mangle)]
extern "C" fn killpg(group: i32, signal: i32) -> i32 {
    if group < 0 { with_errno((-libc::EINVAL).into()) as i32 } else { kill(-group, signal) }
}

#[unsafe(no_mangle)]
unsafe extern "C" fn dlclose(handle: *mut c_void) -> i32 {
    // SAFETY: passes the caller's argument on.
    crate::service::while_unmapping(|| unsafe { real_dlclose()(handle) })
}
