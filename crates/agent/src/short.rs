//! The quick way from a patched site into a kernel, for single loops that are called very often.
//!
//! It saves only what the kernel may change, and makes no system call. A signal that comes meanwhile is postponed by
//! [`crate::delivery`]. Where the program handles faults, the kernel tries each page before its first store.

use crate::home::Home;
use crate::signal_frame::Interrupted;
use crate::trampoline::Trampoline;
use crate::{attached, faults, presence};
use outboard_contract::short::Frame;
use outboard_contract::{Binary, TICK_NANOS};
use outboard_reason::AgentReason;
use outboard_shared_memory::session::Counters;
use outboard_team::{FloatState, Loaded};
use std::mem::offset_of;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

/// Picoseconds: what an entry and a skipped visit cost, and the least that an operation gains.
const ENTRY_COST: u64 = 15_000;
const FAULT_COST: u64 = 3_000_000;
const VISIT_COST: u64 = 1_500;
const GAIN: u64 = 20;

pub struct Short {
    code: Loaded,
    work_per_iteration: u64,
    counters: &'static Counters,
    /// Since the last tick. Threads may lose each other's counts, which only statistics use.
    launches: AtomicU64,
    iterations: AtomicU64,
    wasted: AtomicU64,
}

fn bump(counter: &AtomicU64, by: u64) {
    counter.store(counter.load(Relaxed).wrapping_add(by), Relaxed);
}

impl Short {
    pub fn new(binary: &Binary, work_per_iteration: u64, counters: &'static Counters) -> Result<Short, AgentReason> {
        let (launches, iterations, wasted) = Default::default();
        Ok(Short { code: Loaded::new(binary, |_| None)?, work_per_iteration, counters, launches, iterations, wasted })
    }

    /// Whether a tick at `address` fell in the kernel. Its time is counted if so.
    pub fn absorbs(&self, address: usize, ticks: u32) -> bool {
        let is_inside = self.code.contains(address);
        self.counters.nanos.fetch_add(if is_inside { u64::from(ticks) * TICK_NANOS } else { 0 }, Relaxed);
        is_inside
    }

    /// Counts the launches since the last time. `None` if there was no entry, and else whether they paid.
    pub fn settle_up(&self) -> Option<bool> {
        let [launches, iterations, wasted] =
            [&self.launches, &self.iterations, &self.wasted].map(|own| own.swap(0, Relaxed));
        let work = iterations.saturating_mul(self.work_per_iteration);
        self.counters.launches.fetch_add(launches, Relaxed);
        self.counters.work.fetch_add(work, Relaxed);
        self.counters.too_small.fetch_add(wasted.min(1), Relaxed);
        (work > 0 || wasted > 0).then(|| work.saturating_mul(GAIN) > wasted)
    }
}

/// False if the visit must take the long way.
extern "C" fn entered(trampoline: &Trampoline, frame: &mut Frame) -> bool {
    static MEMBER: [u64; 16] = [0; 16];
    let patched = trampoline.patched();
    if !presence::is_active() || attached::has_bare_handlers() {
        return false;
    }
    let Some(short) = patched.short().filter(|_| !FloatState { mxcsr: frame.mxcsr, x87_control: 0 }.traps()) else {
        return false;
    };
    frame.module_base = patched.module_base;
    frame.must_probe = faults::was_handled().into();
    // SAFETY: the code is a short entry for this site, which checks its own guard, and only reads the member record.
    unsafe { short.code.call(std::ptr::from_mut(frame).cast(), MEMBER.as_ptr()) };
    match frame.outcome {
        0 => return false,
        done @ 1.. => {
            bump(&short.launches, 1);
            bump(&short.iterations, done as u64);
        }
        few => {
            patched.skip(!few as u64);
            bump(&short.wasted, ENTRY_COST + VISIT_COST * !few as u64);
        }
    }
    true
}

/// After a fault. If the kernel was only trying its pages, the visit ends there and the original runs the call.
pub fn abandon_probe(home: &Home, context: &mut Interrupted) -> bool {
    if !home.entry_stack().contains(&context.get(libc::REG_RSP)) {
        return false;
    }
    // SAFETY: the thread is in a visit, which it is not running now.
    let iterations = std::mem::take(unsafe { &mut (*home.frame.get()).probing });
    if iterations > 0 {
        // SAFETY: a visit has named its trampoline before it calls a stub.
        let patched = unsafe { &*home.trampoline.load(Relaxed) }.patched();
        patched.skip(iterations);
        patched.short().iter().for_each(|short| bump(&short.wasted, FAULT_COST));
        context.set(libc::REG_RSP, home.address() - 8);
        context.set(libc::REG_RIP, give_up as *const () as usize);
    }
    iterations > 0
}

/// The frame lies above a stub's return address.
const FRAME: usize = 8 + offset_of!(Home, frame);

macro_rules! restore_vectors {
    () => {
        ".irp n, 0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15
        vmovups xmm\\n, [rsp + {vectors} + 32 * \\n]
        .endr"
    };
}

/// Returns from [`stub`].
#[unsafe(naked)]
unsafe extern "C" fn give_up() {
    std::arch::naked_asm!("vzeroupper", restore_vectors!(), "ret", vectors = const FRAME + offset_of!(Frame, vectors))
}

/// Tries [`entered`], and goes on to [`crate::entry::stub`] if that will not do.
///
/// # Safety
/// As for that stub. The processor has AVX2.
#[unsafe(naked)]
pub unsafe extern "C" fn stub() {
    std::arch::naked_asm!(
        "endbr64",
        // It is slow, and runs while the registers are being saved.
        "stmxcsr [rsp + {mxcsr}]",
        ".irp n, 0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15",
        "vmovups [rsp + {vectors} + 32 * \\n], xmm\\n",
        ".endr",
        // A caller that knows this function may keep values in the upper halves.
        "vextractf128 [rsp + {vectors} + 16], ymm0, 1",
        ".irp n, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15", "vorps ymm0, ymm0, ymm\\n", ".endr",
        "vextractf128 xmm0, ymm0, 1", "vptest xmm0, xmm0", "jnz 3f",
        "lea rsi, [rsp + {frame}]", "push rdi",
        "vzeroupper",
        "call {entered}",
        "pop rdi",
        restore_vectors!(),
        "test al, al", "jz {long}",
        "ret",
        "3:", "vmovups ymm0, [rsp + {vectors}]",
        "jmp {long}",
        frame = const FRAME,
        mxcsr = const FRAME + offset_of!(Frame, mxcsr),
        vectors = const FRAME + offset_of!(Frame, vectors),
        entered = sym entered,
        long = sym crate::entry::stub,
    )
}
