//! Reads the program's memory without faulting.

use crate::session;
use crate::system::{self, raw_signal_mask};
use outboard_os::{Mapping, PAGE};
use std::arch::asm;
use std::ops::Range;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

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

/// How many of the `len` bytes at `address` can be read.
pub fn readable(address: usize, len: usize) -> usize {
    let Some(end) = address.checked_add(len) else { return 0 };
    (address / PAGE * PAGE..end)
        .step_by(PAGE)
        .find(|page| !is_readable(*page))
        .map_or(len, |page| page.saturating_sub(address))
}

/// The error from asking to grow `len` bytes in place, further than any mapping can. The kernel first makes sure that
/// they lie in one mapping. With no bytes it asks for a second address of the same memory, which private memory lacks.
fn growth_error(start: u64, len: u64) -> Option<i32> {
    const TOO_LONG: usize = (1 << 47) - 2 * PAGE;
    // SAFETY: without leave to move it, the call can only fail, since the stack is in the way.
    let result = unsafe { system::call(libc::SYS_mremap, [start as usize, len as usize, TOO_LONG]) };
    (result < 0).then_some(-result as i32)
}

/// Whether those errors mean here what they do on Linux. A sandbox may give others.
pub fn growth_errors_tell() -> bool {
    static TELL: std::sync::OnceLock<bool> = std::sync::OnceLock::new();
    *TELL.get_or_init(|| {
        let Some((two, shared)) = Mapping::private(2 * PAGE).zip(session::settings()) else { return false };
        // SAFETY: the page is ours and unused.
        let is_split = unsafe { libc::mprotect(two.address() as *mut _, PAGE, libc::PROT_NONE) } == 0;
        is_split
            && growth_error(two.address() as u64, 2 * PAGE as u64) == Some(libc::EFAULT)
            && growth_error(std::ptr::from_ref(shared) as u64, 0) != Some(libc::EINVAL)
    })
}

/// Whether the pages lie in one mapping, if [`growth_errors_tell`]. It leaves `errno` alone, as does the next.
pub fn is_in_one_mapping(pages: Range<u64>) -> bool {
    pages.end < 1 << 47 && growth_error(pages.start, pages.end - pages.start) == Some(libc::ENOMEM)
}

/// Whether the mapping that holds the page is private. `None` if there is none.
pub fn is_mapping_private(page: u64) -> Option<bool> {
    let error = if page < 1 << 47 { growth_error(page, 0) } else { Some(libc::EFAULT) };
    (error != Some(libc::EFAULT)).then_some(error == Some(libc::EINVAL))
}

/// The end of some first part of `pages` that lies in one mapping.
fn end_of_part(pages: &Range<u64>) -> Option<u64> {
    /// Where mappings have been found to end. They are only hints.
    static ENDS: [AtomicU64; 13] = [const { AtomicU64::new(0) }; _];
    let page = PAGE as u64;
    let is_one_mapping = |end: &u64| is_in_one_mapping(pages.start..*end);
    let hint = ENDS.iter().map(|end| end.load(Relaxed)).filter(|end| (pages.start + 1..pages.end).contains(end)).min();
    if let Some(end) = [pages.end].into_iter().chain(hint).find(is_one_mapping) {
        return Some(end);
    }
    let (mut inside, mut beyond) = (Some(pages.start + page).filter(is_one_mapping)?, pages.end);
    while beyond - inside > page {
        let middle = inside.midpoint(beyond) / page * page;
        *if is_one_mapping(&middle) { &mut inside } else { &mut beyond } = middle;
    }
    ENDS[(inside / page) as usize % ENDS.len()].store(inside, Relaxed);
    Some(inside)
}

/// Whether `holds` is true of each mapping's part of `pages`. It takes no longer for more pages. `None` if the
/// kernel does not tell the mappings apart, or there are many.
fn holds_of_mappings(mut pages: Range<u64>, holds: impl Fn(Range<u64>) -> bool) -> Option<bool> {
    /// A judgement: each part costs a few system calls, and arrays seldom lie in more than two mappings.
    const MAX_PARTS: usize = 16;
    (pages.end < 1 << 47 && growth_errors_tell()).then_some(())?;
    for _ in 0..MAX_PARTS {
        let part = pages.start..end_of_part(&pages)?;
        pages.start = part.end;
        let holds = holds(part);
        if !holds || pages.is_empty() {
            return Some(holds);
        }
    }
    None
}

/// Whether it is certain that the pages are mapped privately, and so have no other address, here or in another process.
pub fn is_private(pages: Range<u64>) -> bool {
    holds_of_mappings(pages, |part| is_mapping_private(part.start) == Some(true)) == Some(true)
}

/// Whether `probe` is true of each page. `advice` has the kernel fault them all in, and fail where a signal would come.
fn is_each(pages: Range<u64>, probe: fn(usize) -> bool, advice: i32) -> bool {
    let (start, len) = (pages.start as usize, (pages.end - pages.start) as usize);
    // SAFETY: it only faults the pages in, as using them would, and changes no byte.
    let is_populated = unsafe { libc::madvise(start as *mut _, len, advice) } == 0;
    is_populated || (start..start + len).step_by(PAGE).all(probe)
}

/// The same, but many pages are judged by their mappings.
fn are_all(pages: Range<u64>, probe: fn(usize) -> bool, advice: i32) -> bool {
    /// A judgement of where the calls that find a mapping cost less than going through the pages.
    const FEW_PAGES: u64 = 16;
    let is_many = pages.end - pages.start >= FEW_PAGES * PAGE as u64;
    // A mapped file may end early, so it is the last page that tells.
    let by_mappings = || holds_of_mappings(pages.clone(), |part| probe(part.end as usize - PAGE));
    is_many.then(by_mappings).flatten().unwrap_or_else(|| is_each(pages, probe, advice))
}

pub fn is_each_writable(pages: Range<u64>) -> bool {
    is_each(pages, is_writable, libc::MADV_POPULATE_WRITE)
}

pub fn is_all_readable(pages: Range<u64>) -> bool {
    are_all(pages, is_readable, libc::MADV_POPULATE_READ)
}

pub fn is_all_writable(pages: Range<u64>) -> bool {
    are_all(pages, is_writable, libc::MADV_POPULATE_WRITE)
}

/// On the address space or the data of the process. It is `u64::MAX` if there is none.
pub fn limit() -> u64 {
    let limit = |resource| {
        let mut limits = [u64::MAX; 2];
        // SAFETY: the kernel writes both limits to the local.
        unsafe { system::call(libc::SYS_prlimit64, [0, resource as usize, 0, &raw mut limits as usize]) };
        limits[0]
    };
    limit(libc::RLIMIT_AS).min(limit(libc::RLIMIT_DATA))
}

/// Writes 1, 2, 4 or 8 bytes with one instruction, so that another thread sees all of them or none.
///
/// # Safety
/// The bytes are writable, and are the caller's to write.
pub unsafe fn store(address: usize, len: usize, bits: u64) {
    // SAFETY: the caller's promise. The processor needs no alignment.
    unsafe {
        match len {
            1 => asm!("mov [{}], {:l}", in(reg) address, in(reg) bits, options(nostack)),
            2 => asm!("mov [{}], {:x}", in(reg) address, in(reg) bits, options(nostack)),
            4 => asm!("mov [{}], {:e}", in(reg) address, in(reg) bits, options(nostack)),
            _ => asm!("mov [{}], {:r}", in(reg) address, in(reg) bits, options(nostack)),
        }
    }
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
