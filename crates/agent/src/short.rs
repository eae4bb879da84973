//! The quick way from a patched site into a kernel, for single loops that are called very often.
//!
//! It saves only what the kernel may change, and leaves signals alone: a kernel with one statement in one loop stores
//! in the original's order.

use crate::site::Patched;
use outboard_link::short::Frame;
use outboard_link::{Binary, TICK_NANOS};
use outboard_runtime::session::Counters;
use outboard_runtime::{FloatState, Loaded};
use std::mem::offset_of;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

/// Picoseconds: what an entry and a skipped visit cost, and the least that an operation gains.
const ENTRY_COST: u64 = 15_000;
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
    pub fn new(binary: &Binary, work_per_iteration: u64, counters: &'static Counters) -> Result<Short, &'static str> {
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
extern "C" fn entered(patched: &'static Patched, frame: &mut Frame) -> bool {
    static MEMBER: [u64; 16] = [0; 16];
    let Some(short) = patched.short().filter(|_| !FloatState { mxcsr: frame.mxcsr, x87_control: 0 }.traps()) else {
        return false;
    };
    frame.module_base = patched.module_base;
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

/// Tries [`entered`], and goes on to [`crate::entry::stub`] if that will not do.
///
/// # Safety
/// As for that stub. The processor has AVX2.
#[unsafe(naked)]
pub unsafe extern "C" fn stub() {
    std::arch::naked_asm!(
        ".macro short_entry_leave",
        "mov eax, [rsp + {flags}]", "add al, 127", "sahf",
        "mov rax, [rsp + 8]", "mov [rsp + {size} + 8], rax",
        "mov rax, [rsp]", "mov rdx, [rsp + 16]", "mov rbx, [rsp + 24]", "mov rbp, [rsp + 40]",
        "mov rsi, [rsp + 48]", "mov rdi, [rsp + 56]",
        ".irp n, 8, 9, 10, 11, 12, 13, 14, 15", "mov r\\n, [rsp + 8 * \\n]", ".endr",
        "lea rsp, [rsp + {size}]",
        ".endm",

        "endbr64",
        "lea rsp, [rsp - {size}]",
        // It is slow, and runs while the registers are being saved.
        "stmxcsr [rsp + {mxcsr}]",
        "mov [rsp], rax", "mov [rsp + 16], rdx", "mov [rsp + 24], rbx", "mov [rsp + 40], rbp",
        "mov [rsp + 48], rsi", "mov [rsp + 56], rdi",
        ".irp n, 8, 9, 10, 11, 12, 13, 14, 15", "mov [rsp + 8 * \\n], r\\n", ".endr",
        "seto al", "lahf", "mov [rsp + {flags}], eax",
        // Above the frame lie a return address, the program's RCX, and the red zone.
        "mov rax, [rsp + {size} + 8]", "mov [rsp + 8], rax",
        "lea rax, [rsp + {size} + 16 + 128]", "mov [rsp + 32], rax",
        ".irp n, 0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15",
        "vmovups [rsp + {vectors} + 32 * \\n], xmm\\n",
        ".endr",
        // A caller that knows this function may keep values in the upper halves.
        "vextractf128 [rsp + {vectors} + 16], ymm0, 1",
        ".irp n, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15", "vorps ymm0, ymm0, ymm\\n", ".endr",
        "vextractf128 xmm0, ymm0, 1", "vptest xmm0, xmm0", "jnz 3f",
        "mov rbx, rsp", "mov rbp, rcx", "mov rdi, rcx", "mov rsi, rsp", "and rsp, -16",
        "vzeroupper",
        "call {entered}",
        "mov rsp, rbx", "mov rcx, rbp",
        ".irp n, 0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15",
        "vmovups xmm\\n, [rsp + {vectors} + 32 * \\n]",
        ".endr",
        "test al, al", "jz 4f",
        "short_entry_leave",
        "ret",
        "3:", "vmovups ymm0, [rsp + {vectors}]",
        "4:",
        "short_entry_leave",
        "jmp {long}",
        ".purgem short_entry_leave",
        size = const size_of::<Frame>(),
        flags = const offset_of!(Frame, flags),
        mxcsr = const offset_of!(Frame, mxcsr),
        vectors = const offset_of!(Frame, vectors),
        entered = sym entered,
        long = sym crate::entry::stub,
    )
}
