//! Puts [`super::delivery`] in front of the program's signal handlers, and shows the program its own actions.
//!
//! The kernel is given a stub whose address stands for the program's action. So the kernel alone knows which action is
//! in force, and there is nothing to lock, or to keep right across `fork` and `vfork`.

use crate::signal_frame::{Frame, SignalStack};
use crate::system::{self, bit};
use crate::{attachment, presence, timer, upcalls};
use libc::{SA_NODEFER, SA_ONSTACK, SA_RESETHAND, SA_RESTART, SA_SIGINFO, SIG_DFL, SIG_IGN};
use std::sync::atomic::{AtomicBool, AtomicU64, AtomicUsize, Ordering::*};

pub const FAULT_SIGNALS: [i32; 2] = [libc::SIGSEGV, libc::SIGBUS];
/// One for each different action that the program ever sets. A judgement, of far more than programs use.
const STUBS: usize = 1024;
const STUB_BYTES: usize = 16;
pub const SA_RESTORER: u64 = 0x0400_0000;
/// Flags that the kernel gets from the agent, whatever the program asks.
const OUR_FLAGS: u64 = flag(SA_SIGINFO | SA_ONSTACK | SA_RESETHAND | SA_NODEFER);
const UNBLOCKABLE: u64 = bit(libc::SIGKILL) | bit(libc::SIGSTOP);

/// As the kernel has it.
#[repr(C)]
#[derive(Clone, Copy, Default, PartialEq)]
pub struct Action {
    pub handler: usize,
    pub flags: u64,
    pub restorer: usize,
    pub mask: u64,
}

#[repr(C, align(32))]
struct Entry {
    handler: AtomicUsize,
    flags: AtomicU64,
    mask: AtomicU64,
    is_filled: AtomicBool,
}

static ENTRIES: [Entry; STUBS] = [const {
    Entry {
        handler: AtomicUsize::new(0),
        flags: AtomicU64::new(0),
        mask: AtomicU64::new(0),
        is_filled: AtomicBool::new(false),
    }
}; STUBS];
static USED: AtomicUsize = AtomicUsize::new(0);
/// For each signal, the entry of its latest delivery. `SA_RESETHAND` leaves that one's flags and mask behind.
static DELIVERED: [AtomicUsize; 65] = [const { AtomicUsize::new(0) }; 65];
static WRAPS_ALL: AtomicBool = AtomicBool::new(false);
static TICKS_ON_SIGNAL_STACK: AtomicBool = AtomicBool::new(true);
static HAS_HANDLED_FAULTS: AtomicBool = AtomicBool::new(false);
static HAS_GO: AtomicBool = AtomicBool::new(false);
static HANDLERS_UNMASKED: AtomicBool = AtomicBool::new(false);

pub const fn flag(flag: i32) -> u64 {
    flag as u32 as u64
}

impl Action {
    pub fn has(&self, wanted: i32) -> bool {
        self.flags & flag(wanted) != 0
    }

    pub fn is_handler(&self) -> bool {
        self.handler > SIG_IGN
    }

    fn entry(&self) -> Option<usize> {
        Some(self.handler.wrapping_sub(stubs as *const () as usize) / STUB_BYTES).filter(|entry| *entry < STUBS)
    }

    pub fn is_wrapped(&self) -> bool {
        self.entry().is_some()
    }
}

/// Each passes its number on. One that is called as a function, by a handler that has found it in the kernel and chains
/// to it, goes straight to the program's handler.
#[unsafe(naked)]
extern "C" fn stubs() {
    std::arch::naked_asm!(
        ".set outboard_stub, 0",
        ".rept {count}",
        "endbr64", ".byte 0xb8", ".long outboard_stub", ".byte 0xe9", ".long 2f - . - 4", "int3", "int3",
        ".set outboard_stub, outboard_stub + 1",
        ".endr",
        "2: lea rcx, [rsp + 8]", "cmp rcx, rdx", "jne 3f",
        "mov rsi, rsp", "mov edx, eax", "jmp {arrived}",
        "3: shl eax, 5", "lea rcx, [rip + {entries}]", "mov rcx, [rcx + rax]", "cmp rcx, 1", "jbe 4f", "jmp rcx",
        "4: ret",
        count = const STUBS,
        arrived = sym arrived,
        entries = sym ENTRIES,
    )
}

#[unsafe(naked)]
pub extern "C" fn plain_restorer() {
    std::arch::naked_asm!("mov rax, {}", "syscall", const libc::SYS_rt_sigreturn)
}

extern "C" fn arrived(signal: i32, frame: &mut Frame, entry: usize) {
    let Some(upcalls) = upcalls::get() else { return };
    if timer::is_tick(signal, frame) {
        (upcalls.on_tick)(signal, frame);
    } else {
        DELIVERED[signal as usize].store(entry, Relaxed);
        (upcalls.on_signal)(signal, frame, entry);
    }
}

/// The program's action that a stub stands for.
pub fn at(entry: usize) -> Action {
    let Entry { handler, flags, mask, .. } = &ENTRIES[entry];
    Action { handler: handler.load(Relaxed), flags: flags.load(Relaxed), restorer: 0, mask: mask.load(Relaxed) }
}

fn stub_for(action: Action) -> Option<usize> {
    let wanted = Action { restorer: 0, mask: action.mask & !UNBLOCKABLE, ..action };
    let known = (0..USED.load(Acquire)).find(|entry| ENTRIES[*entry].is_filled.load(Acquire) && at(*entry) == wanted);
    let add = || {
        let entry = USED.fetch_update(AcqRel, Acquire, |used| (used < STUBS).then_some(used + 1)).ok()?;
        ENTRIES[entry].handler.store(wanted.handler, Relaxed);
        ENTRIES[entry].flags.store(wanted.flags, Relaxed);
        ENTRIES[entry].mask.store(wanted.mask, Relaxed);
        ENTRIES[entry].is_filled.store(true, Release);
        Some(entry)
    };
    Some(stubs as *const () as usize + known.or_else(add)? * STUB_BYTES)
}

fn wrap(signal: i32, action: Action) -> Action {
    if action.is_handler() || is_tick(signal) { wrap_regardless(signal, action) } else { action }
}

fn is_tick(signal: i32) -> bool {
    signal == timer::signal() && presence::is_active()
}

fn wrap_regardless(signal: i32, action: Action) -> Action {
    let is_tick = is_tick(signal);
    if action.is_wrapped() {
        return action;
    }
    HANDLERS_UNMASKED.fetch_or(action.has(SA_NODEFER), Relaxed);
    HAS_GO.fetch_or(signal == libc::SIGPIPE && action.has(SA_ONSTACK) && action.mask & bit(libc::SIGHUP) != 0, Relaxed);
    if FAULT_SIGNALS.contains(&signal) && action.is_handler() {
        HAS_HANDLED_FAULTS.store(true, Relaxed);
    }
    let Some(handler) = stub_for(action) else {
        // Without a stub a handler could see the inside of a visit, so there are no more visits.
        presence::fall_silent();
        return action;
    };
    let mut wrapped = Action { handler, flags: action.flags & !OUR_FLAGS | flag(SA_SIGINFO), mask: !0, ..action };
    if !attachment::is_attached() || action.has(SA_ONSTACK) || is_tick && TICKS_ON_SIGNAL_STACK.load(Relaxed) {
        wrapped.flags |= flag(SA_ONSTACK);
    }
    if !is_reset_by_agent(signal) {
        wrapped.flags |= action.flags & flag(SA_RESETHAND);
    }
    if is_tick {
        wrapped.flags |= flag(SA_RESTART);
    }
    if action.flags & SA_RESTORER == 0 {
        wrapped.flags |= SA_RESTORER;
        wrapped.restorer = plain_restorer as *const () as usize;
    }
    wrapped
}

/// Whether the program has ever had a handler for a fault, as far as a wrapper or a tick has seen. It makes no system
/// call.
#[inline]
pub fn has_handled_faults() -> bool {
    HAS_HANDLED_FAULTS.load(Relaxed)
}

/// Go's runtime shows itself by taking `SIGPIPE` on the signal stack, with the other signals blocked.
pub fn has_go() -> bool {
    HAS_GO.load(Relaxed)
}

/// A fault in a kernel must not use up a handler that is to run once.
fn is_reset_by_agent(signal: i32) -> bool {
    FAULT_SIGNALS.contains(&signal) && presence::is_active()
}

/// Before the program's handler runs.
pub fn reset_if_asked(signal: i32, action: &Action) {
    if action.has(SA_RESETHAND) && is_reset_by_agent(signal) {
        exchange(signal, Some(Action { handler: SIG_DFL, restorer: in_kernel(signal).restorer, ..*action }));
    }
}

/// What to give the kernel when the program asks for `action`.
pub fn for_kernel(signal: i32, action: Action) -> Action {
    if WRAPS_ALL.load(Relaxed) && (1..=64).contains(&signal) { wrap(signal, action) } else { action }
}

/// What to tell the program when the kernel has `action`.
pub fn for_program(signal: i32, action: Action) -> Action {
    let with =
        |own: Action| Action { flags: action.flags & !OUR_FLAGS | own.flags & OUR_FLAGS, mask: own.mask, ..action };
    let was_reset = action.handler == SIG_DFL && action.has(SA_RESETHAND) && action.mask | UNBLOCKABLE == !0;
    match action.entry().map(at) {
        Some(own) if !own.is_handler() => own,
        Some(own) => Action { handler: own.handler, ..with(own) },
        None if was_reset => with(at(DELIVERED[signal as usize].load(Relaxed))),
        None => action,
    }
}

pub fn exchange(signal: i32, new: Option<Action>) -> Action {
    let mut old = Action::default();
    let new = new.as_ref().map_or(0, |new| std::ptr::from_ref(new) as usize);
    // SAFETY: both actions are locals. Each handler is a stub or the program's own.
    unsafe { system::call(libc::SYS_rt_sigaction, [signal as usize, new, &raw mut old as usize, 8]) };
    old
}

pub fn in_kernel(signal: i32) -> Action {
    exchange(signal, None)
}

/// Changes the signal's action, and gives the new one. An action that another thread sets meanwhile is not lost.
fn update(signal: i32, change: impl Fn(Action) -> Action) -> Action {
    let mut expected = in_kernel(signal);
    let mut new = change(expected);
    while new != expected {
        let found = exchange(signal, Some(new));
        if found == expected {
            break;
        }
        expected = Action { mask: new.mask & !UNBLOCKABLE, ..new };
        new = change(found);
    }
    new
}

/// Wraps a handler that was set behind the wrappers' backs.
pub fn adopt(signal: i32) -> Action {
    update(signal, |action| wrap(signal, action))
}

/// For a handler that the C library has set for the program.
pub fn adopt_if_wrapping(signal: i32) {
    if WRAPS_ALL.load(Relaxed) && (1..=64).contains(&signal) {
        adopt(signal);
    }
}

/// Has the signal come to the agent first, whatever its action. False if that would change what the action does.
pub(super) fn guard(signal: i32) -> bool {
    let own = for_program(signal, in_kernel(signal));
    own.handler != SIG_IGN
        && !own.has(SA_RESETHAND)
        && update(signal, |action| wrap_regardless(signal, action)).is_wrapped()
}

pub(super) fn unguard(signal: i32) {
    update(signal, |action| Some(for_program(signal, action)).filter(|own| !own.is_handler()).unwrap_or(action));
}

pub fn give_back(signal: i32) {
    update(signal, |action| for_program(signal, action));
}

fn program_signals() -> impl Iterator<Item = i32> {
    (1..=64).filter(|signal| *signal != outboard_os::SET_ID_SIGNAL)
}

/// From now on every handler is wrapped.
pub fn wrap_all() {
    WRAPS_ALL.store(true, Relaxed);
    program_signals().filter(|signal| *signal != timer::SIGNAL).for_each(|signal| _ = adopt(signal));
}

/// Under `attach`, where handlers stay as they are. Says whether one of them could see the inside of a short entry.
pub fn survey() -> bool {
    let handled = |signal| Some(in_kernel(signal)).filter(|action| action.is_handler() && !action.is_wrapped());
    let mut is_any = false;
    for action in program_signals().filter(|signal| !FAULT_SIGNALS.contains(signal)).filter_map(handled) {
        HANDLERS_UNMASKED.fetch_or(action.has(SA_NODEFER), Relaxed);
        is_any = true;
    }
    is_any
}

/// Under `attach` a tick needs one of the program's stacks. The signal stack is the safer one, as in Go or OCaml,
/// unless the calling thread's is too small for a signal.
pub fn choose_stack_for_ticks() {
    const AT_MINSIGSTKSZ: u64 = 51;
    const HANDLER_BYTES: usize = 1024;
    let mut own = SignalStack::NONE;
    // SAFETY: both only ask, and the stack is written to a local.
    let frame_bytes = unsafe {
        system::call(libc::SYS_sigaltstack, [0, &raw mut own as usize]);
        (libc::getauxval(AT_MINSIGSTKSZ) as usize).max(libc::MINSIGSTKSZ)
    };
    TICKS_ON_SIGNAL_STACK.store(own.len == 0 || own.len >= frame_bytes + HANDLER_BYTES, Relaxed);
}

/// A handler runs with its own signal blocked, unless the program has asked otherwise.
pub fn may_be_in_handler(mask: u64) -> bool {
    HANDLERS_UNMASKED.load(Relaxed) || mask != 0
}
