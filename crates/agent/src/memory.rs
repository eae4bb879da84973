//! Reads the program's memory without faulting.

use outboard_runtime::{Mapping, PAGE, SET_ID_SIGNAL};

/// All that the program can see. A thread in `setuid` waits for the other, and holds a lock that starting a helper needs.
pub const HELD_SIGNALS: u64 = !crate::system::bit(SET_ID_SIGNAL);

/// Asks the kernel to take a signal mask from the page, with an invalid request. It reads the mask first, so the
/// error tells whether it could. Nothing is changed, and no sandbox forbids the call.
fn is_readable(page: usize) -> bool {
    // SAFETY: the kernel checks the pointer, and rejects the request before acting on it.
    page != 0 && unsafe { raw_signal_mask(-1, page as *const u64, std::ptr::null_mut()) } != -i64::from(libc::EFAULT)
}

/// Asks the kernel to add zero to the word, and to wake nobody.
pub fn is_writable(address: usize) -> bool {
    const ADD_ZERO: i32 = libc::FUTEX_OP_ADD << 28;
    let (unused, operation) = (0u32, libc::FUTEX_WAKE_OP | libc::FUTEX_PRIVATE_FLAG);
    // SAFETY: the kernel checks the pointer, and its addition is atomic and changes nothing.
    unsafe { libc::syscall(libc::SYS_futex, &raw const unused, operation, 0, 0usize, address, ADD_ZERO) >= 0 }
}

/// `rt_sigprocmask`, without touching `errno` or passing through a wrapper.
///
/// # Safety
/// `old` is null or writable.
#[unsafe(naked)]
pub unsafe extern "C" fn raw_signal_mask(how: i32, new: *const u64, old: *mut u64) -> i64 {
    std::arch::naked_asm!("mov r10d, 8", "mov eax, {}", "syscall", "ret", const libc::SYS_rt_sigprocmask)
}

/// Runs `work` with every signal blocked. Those that came meanwhile are handled on the way out.
pub fn without_signals<T>(work: impl FnOnce() -> T) -> T {
    let (all, mut before) = (HELD_SIGNALS, 0);
    // SAFETY: both masks are locals.
    unsafe { raw_signal_mask(libc::SIG_BLOCK, &raw const all, &raw mut before) };
    let result = work();
    // SAFETY: as above.
    unsafe { raw_signal_mask(libc::SIG_SETMASK, &raw const before, std::ptr::null_mut()) };
    result
}

/// How many of the `len` bytes at `address` can be read.
pub fn readable(address: usize, len: usize) -> usize {
    let Some(end) = address.checked_add(len) else { return 0 };
    (address / PAGE * PAGE..end)
        .step_by(PAGE)
        .find(|page| !is_readable(*page))
        .map_or(len, |page| page.saturating_sub(address))
}

/// The error from asking to grow the range in place, further than any mapping can. The kernel first makes sure that it
/// lies in one mapping.
fn growth_error(pages: &std::ops::Range<usize>) -> Option<i32> {
    const TOO_LONG: usize = (1 << 47) - 2 * PAGE;
    // SAFETY: without leave to move it, the call can only fail, since the stack is in the way.
    unsafe { libc::syscall(libc::SYS_mremap, pages.start, pages.len(), TOO_LONG, 0) };
    std::io::Error::last_os_error().raw_os_error()
}

/// Whether many pages surely all have the same rights. It takes no longer for more of them.
fn is_one_mapping(pages: &std::ops::Range<usize>) -> bool {
    const LEAST_PAGES: usize = 16;
    static TELLS_APART: std::sync::OnceLock<bool> = std::sync::OnceLock::new();
    let tells_apart = || {
        Mapping::private(2 * PAGE).is_some_and(|two| {
            // SAFETY: the page is ours and unused.
            let is_split = unsafe { libc::mprotect(two.address() as *mut _, PAGE, libc::PROT_NONE) } == 0;
            is_split && growth_error(&(two.address()..two.address() + 2 * PAGE)) == Some(libc::EFAULT)
        })
    };
    pages.len() >= LEAST_PAGES * PAGE
        && pages.end < 1 << 47
        && *TELLS_APART.get_or_init(tells_apart)
        && growth_error(pages) == Some(libc::ENOMEM)
}

/// For many whole pages. One call does for all where the kernel has it.
pub fn is_all_readable(pages: std::ops::Range<usize>) -> bool {
    // A mapped file may end early, so it is the last page that tells.
    if is_one_mapping(&pages) {
        return is_readable(pages.end - PAGE);
    }
    // SAFETY: it only faults the pages in, as reading them would, and fails where that would raise a signal.
    let is_populated = unsafe { libc::madvise(pages.start as *mut _, pages.len(), libc::MADV_POPULATE_READ) } == 0;
    is_populated || readable(pages.start, pages.len()) == pages.len()
}

/// The same for writing.
pub fn is_all_writable(pages: std::ops::Range<u64>) -> bool {
    let (start, len) = (pages.start as usize, (pages.end - pages.start) as usize);
    if is_one_mapping(&(start..start + len)) {
        return is_writable(start + len - PAGE);
    }
    // SAFETY: it only faults the pages in, as writing them would, and changes no byte.
    let is_populated = unsafe { libc::madvise(start as *mut _, len, libc::MADV_POPULATE_WRITE) } == 0;
    is_populated || (start..start + len).step_by(PAGE).all(is_writable)
}

/// As many of the bytes as can be read.
pub fn copy(address: usize, len: usize) -> Vec<u8> {
    let mut bytes = vec![0; readable(address, len)];
    if !bytes.is_empty() {
        // SAFETY: the pages were just found readable. Other threads may be writing, which only makes the copy stale.
        unsafe { std::ptr::copy_nonoverlapping(address as *const u8, bytes.as_mut_ptr(), bytes.len()) };
    }
    bytes
}
