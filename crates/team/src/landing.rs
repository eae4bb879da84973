//! Leaves a kernel from the middle: after a fault in it, or because another thread of its team has had one.

use outboard_os::change_mask;
use std::arch::naked_asm;
use std::sync::atomic::{AtomicUsize, Ordering::*};

/// No kernel goes deeper than this.
const DEPTH: usize = 1 << 19;
const FAULTS: u64 = 1 << (libc::SIGSEGV - 1) | 1 << (libc::SIGBUS - 1);

/// Where one thread goes on if its kernel is abandoned. A signal handler cannot use thread-local storage to find it.
pub(crate) struct Landing {
    /// Zero while it is free.
    thread: AtomicUsize,
    /// Zero outside the kernel.
    stack_pointer: AtomicUsize,
}

static LANDINGS: [Landing; 1024] =
    [const { Landing { thread: AtomicUsize::new(0), stack_pointer: AtomicUsize::new(0) } }; 1024];
/// No landing from this one on has ever been used.
static USED: AtomicUsize = AtomicUsize::new(0);

fn this_thread() -> usize {
    // SAFETY: has no arguments and cannot fail.
    unsafe { libc::pthread_self() as usize }
}

pub(crate) fn with_faults_open<T>(work: impl FnOnce() -> T) -> T {
    let before = change_mask(libc::SIG_UNBLOCK, FAULTS);
    let result = work();
    change_mask(libc::SIG_SETMASK, before);
    result
}

impl Landing {
    /// Runs `work` with faults let in. `None` if too many threads are doing so.
    pub(crate) fn with<T>(work: impl FnOnce(&'static Landing) -> T) -> Option<T> {
        let take = |landing: &Landing| landing.thread.compare_exchange(0, this_thread(), AcqRel, Relaxed).is_ok();
        let at = LANDINGS.iter().position(take)?;
        USED.fetch_max(at + 1, SeqCst);
        let result = with_faults_open(|| work(&LANDINGS[at]));
        LANDINGS[at].thread.store(0, Release);
        Some(result)
    }

    /// False if the kernel was abandoned.
    ///
    /// # Safety
    /// `entry` is a kernel, and the others are its arguments.
    pub(crate) unsafe fn call(&self, entry: usize, arguments: usize, member: usize) -> bool {
        // SAFETY: the caller's promise.
        let finished = unsafe { call_kernel(arguments, member, entry, self.stack_pointer.as_ptr()) };
        self.stack_pointer.store(0, Relaxed);
        finished
    }

    /// # Safety
    /// The caller runs below [`Landing::call`], and no frame in between has anything to drop.
    pub(crate) unsafe fn leave(&self) -> ! {
        // SAFETY: the caller's promise.
        unsafe { land(self.stack_pointer.load(Relaxed)) }
    }
}

#[unsafe(naked)]
unsafe extern "C" fn call_kernel(arguments: usize, member: usize, entry: usize, stack_pointer: *mut usize) -> bool {
    naked_asm!(
        "push rbx; push rbp; push r12; push r13; push r14; push r15; push rax",
        "mov [rcx], rsp",
        "call rdx",
        "add rsp, 56",
        "mov eax, 1",
        "ret",
    )
}

/// Returns false from [`call_kernel`].
#[unsafe(naked)]
unsafe extern "C" fn land(stack_pointer: usize) -> ! {
    naked_asm!("mov rsp, rdi", "pop rax; pop r15; pop r14; pop r13; pop r12; pop rbp; pop rbx", "xor eax, eax", "ret")
}

fn own_landing() -> Option<&'static Landing> {
    LANDINGS[..USED.load(SeqCst)].iter().find(|landing| landing.thread.load(Acquire) == this_thread())
}

/// Whether a launch has let `SIGSEGV` and `SIGBUS` in on this thread.
pub fn is_catching_faults() -> bool {
    own_landing().is_some()
}

/// For the handler of a fault. If that was in a kernel that catches faults, the thread will go on after the kernel.
pub fn abandon_kernel(context: &mut libc::mcontext_t) -> bool {
    let Some(stack_pointer) = own_landing().map(|landing| landing.stack_pointer.load(Relaxed)) else { return false };
    let is_inside = stack_pointer.wrapping_sub(context.gregs[libc::REG_RSP as usize] as usize) < DEPTH;
    if is_inside {
        context.gregs[libc::REG_RDI as usize] = stack_pointer as i64;
        context.gregs[libc::REG_RIP as usize] = land as *const () as i64;
    }
    is_inside
}

/// In a forked child, whose new threads may get the handles of those that did not come along.
pub fn forget_landings() {
    LANDINGS[..USED.load(SeqCst)].iter().for_each(|landing| landing.thread.store(0, Relaxed));
}
