//! Thin wrappers of system calls. All are safe in a signal handler.

use std::ptr::null_mut;
use std::sync::atomic::{AtomicU32, AtomicUsize, Ordering::Relaxed};
use std::time::Duration;

pub const PAGE: usize = 4096;
/// With this signal glibc has every thread change its user or group.
pub const SET_ID_SIGNAL: i32 = 33;
const HUGE_PAGE: usize = 2 << 20;

/// An address far below the libraries. A program may count on a range staying free that it has just unmapped, and the
/// addresses within a jump of its code are needed for trampolines.
fn out_of_the_way(len: usize) -> usize {
    const DISTANCE: usize = 1 << 42;
    static TAKEN: AtomicUsize = AtomicUsize::new(0);
    let alignment = if len >= HUGE_PAGE { HUGE_PAGE } else { PAGE };
    let offset = TAKEN.fetch_add(len.wrapping_add(alignment - PAGE), Relaxed) % (DISTANCE / 2);
    let first = (libc::mmap as *const () as usize).checked_sub(DISTANCE).map(|at| at / PAGE * PAGE);
    first.map_or(0, |first| (first + offset).next_multiple_of(alignment))
}

/// Pages that are unmapped on drop.
pub struct Mapping {
    start: usize,
    len: usize,
}

impl Mapping {
    fn new(at: usize, len: usize, flags: i32, fd: i32, offset: usize) -> Option<Mapping> {
        let len = len.max(1).checked_next_multiple_of(PAGE)?;
        Mapping::hinted(if at == 0 { out_of_the_way(len) } else { at }, len, flags, fd, offset)
    }

    fn hinted(at: usize, len: usize, flags: i32, fd: i32, offset: usize) -> Option<Mapping> {
        // SAFETY: without `MAP_FIXED`, a new mapping replaces nothing.
        let start =
            unsafe { libc::mmap(at as *mut _, len, libc::PROT_READ | libc::PROT_WRITE, flags, fd, offset as i64) };
        (start != libc::MAP_FAILED).then(|| Mapping { start: start as usize, len })
    }

    /// Zeroed private memory.
    pub fn private(len: usize) -> Option<Mapping> {
        let mapping = Mapping::near(0, len)?;
        if len >= HUGE_PAGE {
            // SAFETY: advice about our own pages.
            unsafe { libc::madvise(mapping.start as *mut _, mapping.len, libc::MADV_HUGEPAGE) };
        }
        Some(mapping)
    }

    /// Private memory at `address` if that is free, and otherwise anywhere.
    pub fn near(address: usize, len: usize) -> Option<Mapping> {
        Mapping::new(address, len, libc::MAP_PRIVATE | libc::MAP_ANONYMOUS, -1, 0)
    }

    /// Zeroed memory of which little will be touched. A forked child gets fresh zeros, which spares the parent faults.
    pub fn sparse(len: usize) -> Option<Mapping> {
        let mapping = Mapping::new(0, len, libc::MAP_PRIVATE | libc::MAP_ANONYMOUS | libc::MAP_NORESERVE, -1, 0)?;
        for advice in [libc::MADV_NOHUGEPAGE, libc::MADV_WIPEONFORK] {
            // SAFETY: advice about our own pages.
            unsafe { libc::madvise(mapping.start as *mut _, mapping.len, advice) };
        }
        Some(mapping)
    }

    /// Memory that can be written and run at once.
    pub fn for_growing_code(len: usize) -> Option<Mapping> {
        let mapping = Mapping::new(0, len, libc::MAP_PRIVATE | libc::MAP_ANONYMOUS | libc::MAP_NORESERVE, -1, 0)?;
        // SAFETY: both concern our own pages.
        unsafe {
            libc::madvise(mapping.start as *mut _, mapping.len, libc::MADV_NOHUGEPAGE);
            (libc::mprotect(mapping.start as *mut _, mapping.len, libc::PROT_READ | libc::PROT_WRITE | libc::PROT_EXEC)
                == 0)
                .then_some(mapping)
        }
    }

    /// Private memory where the program's next large mapping would have ended.
    pub fn below_libraries(len: usize) -> Option<Mapping> {
        // Aligned libraries have gaps between them, which this is too long for.
        const EXCESS: usize = 2 * HUGE_PAGE;
        let flags = libc::MAP_PRIVATE | libc::MAP_ANONYMOUS | libc::MAP_NORESERVE;
        let mut excess = Mapping::hinted(0, len.checked_add(EXCESS)?, flags, -1, 0)?;
        let kept = Mapping { start: excess.start + EXCESS, len: excess.len - EXCESS };
        excess.len = EXCESS;
        Some(kept)
    }

    /// Its lowest page faults.
    pub fn for_stack(len: usize) -> Option<Mapping> {
        let mapping = Mapping::new(0, len, libc::MAP_PRIVATE | libc::MAP_ANONYMOUS | libc::MAP_STACK, -1, 0)?;
        // SAFETY: concerns our own page.
        (unsafe { libc::mprotect(mapping.start as *mut _, PAGE, libc::PROT_NONE) } == 0).then_some(mapping)
    }

    pub fn shared(fd: i32, offset: usize, len: usize) -> Option<Mapping> {
        Mapping::new(0, len, libc::MAP_SHARED, fd, offset)
    }

    pub fn address(&self) -> usize {
        self.start
    }

    pub fn size(&self) -> usize {
        self.len
    }

    /// For private memory that is not sealed.
    pub fn bytes_mut(&mut self) -> &mut [u8] {
        // SAFETY: the pages are ours, initialised, and borrowed along with `self`.
        unsafe { std::slice::from_raw_parts_mut(self.start as *mut u8, self.len) }
    }

    /// Copies `code` to the start, and makes the pages that hold it executable and no longer writable.
    pub fn seal_code(&mut self, code: &[u8]) -> Option<()> {
        assert!(code.len() <= self.len);
        // SAFETY: the pages are ours, and long enough. If they were sealed before, they are made writable first.
        unsafe {
            libc::mprotect(self.start as *mut _, code.len(), libc::PROT_READ | libc::PROT_WRITE);
            std::ptr::copy_nonoverlapping(code.as_ptr(), self.start as *mut u8, code.len());
            (libc::mprotect(self.start as *mut _, code.len(), libc::PROT_READ | libc::PROT_EXEC) == 0).then_some(())
        }
    }
}

impl Drop for Mapping {
    fn drop(&mut self) {
        // SAFETY: the pages are ours, and no borrow of them outlives `self`.
        unsafe { libc::munmap(self.start as *mut _, self.len) };
    }
}

/// A file of code that a process is running, read only where it is looked at.
pub struct FileView {
    pages: Mapping,
    len: usize,
}

impl FileView {
    pub fn open(path: &std::path::Path) -> std::io::Result<FileView> {
        let file = std::fs::File::open(path)?;
        let len = file.metadata()?.len() as usize;
        let mapping = Mapping::new(0, len, libc::MAP_PRIVATE, std::os::fd::AsRawFd::as_raw_fd(&file), 0);
        Ok(FileView { pages: mapping.ok_or_else(std::io::Error::last_os_error)?, len })
    }
}

impl AsRef<[u8]> for FileView {
    fn as_ref(&self) -> &[u8] {
        // SAFETY: the pages are mapped while `self` lives. Like the loader, this relies on code that is in use being
        // replaced and not overwritten.
        unsafe { std::slice::from_raw_parts(self.pages.start as *const u8, self.len) }
    }
}

/// Nanoseconds on the monotonic clock.
pub fn now() -> u64 {
    read_clock(libc::CLOCK_MONOTONIC)
}

/// Nanoseconds for which this thread has had a core.
pub fn thread_time() -> u64 {
    read_clock(libc::CLOCK_THREAD_CPUTIME_ID)
}

/// The same for all threads of this process.
pub fn process_time() -> u64 {
    read_clock(libc::CLOCK_PROCESS_CPUTIME_ID)
}

/// A thread's [`thread_time`], for other threads to read while it lives.
#[derive(Clone, Copy)]
pub struct ThreadClock(libc::clockid_t);

impl ThreadClock {
    pub fn of_caller() -> ThreadClock {
        let mut clock = libc::CLOCK_MONOTONIC;
        // SAFETY: the thread is live, and the result goes to a local.
        unsafe { libc::pthread_getcpuclockid(libc::pthread_self(), &raw mut clock) };
        ThreadClock(clock)
    }

    pub fn nanos(self) -> u64 {
        read_clock(self.0)
    }
}

/// Makes the calling thread, and those that it starts, nicer than the process's first by so much.
pub fn lower_priority(by: i32) {
    // SAFETY: neither has a pointer argument. In Linux each thread has a priority of its own.
    unsafe {
        let first = libc::getpriority(libc::PRIO_PROCESS, libc::getpid() as u32);
        libc::setpriority(libc::PRIO_PROCESS, libc::gettid() as u32, first + by);
    }
}

/// From now on the calling thread, and those that it starts, wait for their turn when they wake.
pub fn stop_preempting() {
    // SAFETY: the kernel only reads the parameters. Zero stands for the calling thread.
    unsafe {
        if libc::sched_getscheduler(0) == libc::SCHED_OTHER {
            libc::sched_setscheduler(0, libc::SCHED_BATCH, &libc::sched_param { sched_priority: 0 });
        }
    }
}

/// From now on the calling thread gives its core to any other at once, and gets a three-hundredth of a busy one.
pub fn use_only_idle_cores() {
    // SAFETY: the kernel only reads the parameters. Zero stands for the calling thread.
    unsafe { libc::sched_setscheduler(0, libc::SCHED_IDLE, &libc::sched_param { sched_priority: 0 }) };
}

fn read_clock(clock: libc::clockid_t) -> u64 {
    let mut time = libc::timespec { tv_sec: 0, tv_nsec: 0 };
    // SAFETY: writes to a local.
    unsafe { libc::clock_gettime(clock, &raw mut time) };
    time.tv_sec as u64 * 1_000_000_000 + time.tv_nsec as u64
}

/// The cores that the calling thread may run on.
pub fn usable_cores() -> usize {
    let mut mask = [0u64; 64];
    // SAFETY: the kernel writes at most the given size to a local.
    unsafe { libc::syscall(libc::SYS_sched_getaffinity, 0, size_of_val(&mask), mask.as_mut_ptr()) };
    (mask.iter().map(|word| word.count_ones()).sum::<u32>() as usize).max(1)
}

/// Gives the signals that were blocked before. Unlike the C library's function, it can block that library's own.
pub fn change_mask(how: i32, signals: u64) -> u64 {
    let mut before = 0u64;
    // SAFETY: both masks are locals.
    unsafe { libc::syscall(libc::SYS_rt_sigprocmask, how, &raw const signals, &raw mut before, 8) };
    before
}

/// Sleeps while `word` is `seen`, for at most `limit`. Works across processes.
pub fn futex_wait(word: &AtomicU32, seen: u32, limit: Duration) {
    let limit = libc::timespec { tv_sec: limit.as_secs() as i64, tv_nsec: limit.subsec_nanos().into() };
    // SAFETY: the kernel only reads the word and the limit.
    unsafe {
        libc::syscall(libc::SYS_futex, word.as_ptr(), libc::FUTEX_WAIT, seen, &raw const limit, null_mut::<u32>(), 0)
    };
}

pub fn futex_wake(word: &AtomicU32) {
    // SAFETY: the kernel uses the address as a key only.
    unsafe { libc::syscall(libc::SYS_futex, word.as_ptr(), libc::FUTEX_WAKE, i32::MAX) };
}
