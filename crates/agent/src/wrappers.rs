//! The C library functions that the agent wraps. `dlopen` is not one: it depends on who calls it.

use crate::{forks, leaving, startup};
use libc::{pthread_attr_t, pthread_t};
use outboard_agent_calls::endings;
use outboard_agent_process::interpose::{
    Call, Start, find_called, look_up, original, real_dlclose, real_dlsym, real_kill, real_pthread_create,
    real_sigaction, real_siglongjmp, real_signal, real_sigset, real_sysv_signal, real_thrd_create,
};
use outboard_agent_process::signal_frame::SignalStack;
use outboard_agent_process::signals::actions::{self, Action};
use outboard_agent_process::signals::{alternate_stack, begin_suspension, lookout, rerouting};
use outboard_agent_process::system::{bit, keeping_errno, with_errno};
use outboard_agent_process::thread::helpers;
use outboard_agent_process::thread::state::Suspension;
use outboard_agent_process::{children, presence, sampler, sandbox, session, system as raw, thread_start, timer};
use std::ffi::{CStr, c_char, c_void};
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

/// Python's `ctypes` asks the C library itself for its functions, and could then set a filter unseen.
extern "C" fn look_up_wrapped(handle: *mut c_void, name: *const c_char) -> usize {
    // SAFETY: the wrapper of `dlsym` has read it as a C string.
    let name = unsafe { CStr::from_ptr(name) };
    // SAFETY: the first handle needs no library, and the second is the one that the program has passed.
    let (next, found) = unsafe { (look_up(libc::RTLD_NEXT, name), look_up(handle, name)) };
    match name.to_bytes() {
        b"prctl" if found == next => prctl as *const () as usize,
        b"syscall" if found == next => syscall as *const () as usize,
        _ => found,
    }
}

/// Takes the place of a function whose call has been made already.
#[unsafe(naked)]
extern "C" fn just_return() {
    std::arch::naked_asm!(".cfi_startproc", "endbr64", "ret", ".cfi_endproc")
}

/// Wrappers that look at a call, and then jump to the original or to the function that they choose. They leave no
/// frame, so they suit functions that are variadic, that unwind, or that do not return once.
macro_rules! watched {
    ($($($name:ident)* => $watch:expr;)*) => {
        $($(#[allow(non_snake_case)] mod $name {
            use crate::wrappers::*;

            pub fn next() -> usize {
                static ADDRESS: AtomicUsize = AtomicUsize::new(0);
                original(&ADDRESS, concat!(stringify!($name), "\0"))
            }

            extern "C" fn target(call: &mut Call) -> usize {
                let (watch, mut chosen): (fn(&Call) -> Option<usize>, _) = ($watch, 0);
                keeping_errno(|| {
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
        if presence::is_active() && raw::thread_id() as u32 == std::process::id() {
            dismiss_team();
        }
    });
    pthread_cancel => |_| passing(thread_start::before_cancel);
    __register_atfork => |_| passing(forks::register_first);
    dlsym => |call| {
        let [handle, name, ..] = call.arguments;
        let is_library = ![libc::RTLD_DEFAULT as usize, libc::RTLD_NEXT as usize].contains(&handle);
        // SAFETY: the name is a C string, as for the function that this stands in for.
        let sets_filters = is_library && [c"prctl", c"syscall"].contains(&unsafe { CStr::from_ptr(name as *const c_char) });
        Some(if sets_filters { look_up_wrapped as *const () as usize } else { real_dlsym() as usize })
    };
    // These run no fork handlers, and a helper that is on an errand may hold the allocator's lock.
    _Fork => |_| passing(dismiss_team);
    clone => |call| passing(|| {
        (call.arguments[2] as i32 & libc::CLONE_VM == 0).then(dismiss_team);
        thread_start::before_clone(call.arguments[2]);
    });
    sigprocmask pthread_sigmask => |call| passing(|| {
        rerouting::note_new_mask();
        // SAFETY: the set is null or valid, as for the function that this stands in for.
        let set = unsafe { (call.arguments[1] as *const u64).as_ref() }.copied().unwrap_or(0);
        if set & bit(timer::FIRST_SIGNAL) != 0 {
            sampler::leave_first_signal();
        }
        if set & lookout::MASK != 0 && call.arguments[0] as i32 != libc::SIG_UNBLOCK && !lookout::is_this_thread() {
            lookout::call_off();
        }
    });
    sigsuspend => |call| suspending(call, libc::SYS_rt_sigsuspend, 0);
    ppoll __ppoll_chk => |call| suspending(call, libc::SYS_ppoll, 3);
    pselect => |call| suspending(call, libc::SYS_pselect6, 5);
    epoll_pwait => |call| suspending(call, libc::SYS_epoll_pwait, 4);
    epoll_pwait2 => |call| suspending(call, libc::SYS_epoll_pwait2, 4);
    // It lets a jump go down the address space only if the kernel says that it leaves the signal stack.
    __longjmp_chk => |_| alternate_stack::is_on_programs().then(|| real_siglongjmp() as usize);
}

fn passing(work: impl FnOnce()) -> Option<usize> {
    work();
    None
}

fn suspending(call: &Call, number: i64, mask: usize) -> Option<usize> {
    let (return_slot, return_address) = (&raw const call.return_address as usize, call.return_address);
    passing(|| begin_suspension(Suspension { number, mask: call.arguments[mask], return_slot, return_address }))
}

fn dismiss_team() {
    if presence::is_active_here() {
        helpers::dismiss_team();
    }
}

/// Starts the agent. Wrappers call it too, since another library's constructor may come before the agent's.
pub extern "C" fn start() {
    startup::start_once(find_originals);
}

fn enter_sandbox(filter: Option<usize>, install: impl FnOnce() -> i64) -> i64 {
    start();
    sandbox::enter(filter, leaving::before_sandbox, install)
}

fn create_thread(function: usize, argument: usize, spawn: impl FnOnce(usize, usize) -> i32) -> i32 {
    start();
    thread_start::create(function, argument, spawn)
}

/// Looking them up later would not be safe in a signal handler, or after `vfork`.
fn find_originals() {
    find_called();
    find_watched();
    original(&NEXT_SYSCALL, "syscall\0");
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
    if [timer::FIRST_SIGNAL, timer::SIGNAL].contains(&signal) {
        sampler::leave_first_signal();
    }
    if lookout::SIGNALS.contains(&signal) {
        lookout::call_off();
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
    with_errno(unsafe { alternate_stack::change(new, old) }) as i32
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
        ".irp number, {seccomp}, {prctl}, {sigaltstack}, {sigaction}, {unshare}, {setns}, {fork}", "cmp edi, \\number", "je {special}", ".endr",
        "mov rax, [rip + {next}]", "test rax, rax", "jz 2f", "jmp rax",
        "2: mov rax, rdi; mov rdi, rsi; mov rsi, rdx; mov rdx, rcx; mov r10, r8; mov r8, r9; mov r9, [rsp + 8]",
        "syscall", "mov rdi, rax", "jmp {with_errno}", ".cfi_endproc",
        seccomp = const libc::SYS_seccomp,
        prctl = const libc::SYS_prctl,
        sigaltstack = const libc::SYS_sigaltstack,
        sigaction = const libc::SYS_rt_sigaction,
        unshare = const libc::SYS_unshare,
        setns = const libc::SYS_setns,
        fork = const libc::SYS_fork,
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
    let plain = || unsafe { raw::call(number, [a, b, c, d, e]) };
    with_errno(match number {
        libc::SYS_seccomp if operation == libc::SECCOMP_SET_MODE_FILTER => enter_sandbox(Some(c), plain),
        libc::SYS_seccomp if operation == libc::SECCOMP_SET_MODE_STRICT && b as u32 == 0 => enter_sandbox(None, plain),
        libc::SYS_prctl if operation as i32 == libc::PR_SET_SECCOMP => {
            enter_sandbox((b as u32 != libc::SECCOMP_MODE_STRICT).then_some(c), plain)
        }
        // A filter usually follows.
        libc::SYS_prctl if operation as i32 == libc::PR_SET_NO_NEW_PRIVS => {
            let is_risky = presence::is_active_here() && sandbox::may_set_filter_itself(usize::MAX);
            if is_risky { enter_sandbox(None, plain) } else { plain() }
        }
        // SAFETY: the caller's promise.
        libc::SYS_sigaltstack => unsafe { alternate_stack::change(a as *const _, b as *mut _) },
        // SAFETY: the caller's promise.
        libc::SYS_rt_sigaction => unsafe { raw_sigaction(a as i32, b as *const _, c as *mut _, d) },
        libc::SYS_unshare | libc::SYS_setns | libc::SYS_fork => {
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
        let result = raw::call(libc::SYS_rt_sigaction, [signal as usize, new, old as usize, set_bytes]);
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
    create_thread(start, argument, |start, argument| unsafe {
        real_pthread_create()(thread, attributes, std::mem::transmute::<usize, Start>(start), argument as *mut c_void)
    })
}

#[unsafe(no_mangle)]
unsafe extern "C" fn thrd_create(thread: *mut pthread_t, start: usize, argument: usize) -> i32 {
    // SAFETY: as for `pthread_create`.
    create_thread(start, argument, |start, argument| unsafe { real_thrd_create()(thread, start, argument) })
}

/// Alone, the program would lead the group that the launcher leads, so `kill -- -$$` means that group.
#[unsafe(no_mangle)]
extern "C" fn kill(target: i32, signal: i32) -> i32 {
    let program =
        session::settings().filter(|_| presence::is_active()).map_or(0, |own| own.would_lead_group.load(Relaxed));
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
    outboard_agent_mailbox::while_unmapping(|| unsafe { real_dlclose()(handle) })
}
