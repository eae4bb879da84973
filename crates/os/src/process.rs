//! What one of Outboard's own processes does to itself, or asks about itself.

use std::io;
use std::ptr::null_mut;

/// Runs no destructor, since other threads may be inside a compiler or a driver.
pub fn exit_at_once(status: i32) -> ! {
    // SAFETY: ends this process only.
    unsafe { libc::_exit(status) }
}

/// Has this process killed when the thread that started it ends.
pub fn end_with_parent() {
    // SAFETY: concerns this process only.
    unsafe { libc::prctl(libc::PR_SET_PDEATHSIG, libc::SIGKILL) };
}

/// Lets go of the descriptors that a child has inherited, so that their other ends see when the child closes them.
pub fn release_inherited_descriptors(keeps_errors: bool) {
    let listed = std::fs::read_dir("/proc/self/fd").into_iter().flatten().flatten();
    let open: Vec<i32> = listed.filter_map(|entry| entry.file_name().to_str()?.parse().ok()).collect();
    // SAFETY: whatever this process opens itself is closed on `exec`, so nothing here owns the others. The three
    // streams stay open, on the null device.
    unsafe {
        let null = libc::open(c"/dev/null".as_ptr(), libc::O_RDWR | libc::O_CLOEXEC);
        for descriptor in open.into_iter().filter(|descriptor| libc::fcntl(*descriptor, libc::F_GETFD) == 0) {
            match descriptor {
                2 if keeps_errors => 0,
                0..=2 => libc::dup2(null, descriptor),
                _ => libc::close(descriptor),
            };
        }
        libc::close(null);
    }
}

/// For a forked child that lives on without `exec`. It does not allocate.
///
/// # Safety
/// The process must never again use or drop any other descriptor.
pub unsafe fn close_all_but(mut kept: [std::os::fd::RawFd; 3]) {
    /// Without `close_range`, descriptors are closed one by one, up to Linux's default hard limit.
    const MOST_TRIED: u32 = 4096;
    let close = |first: u32, last: u32| {
        // SAFETY: the caller has given these descriptors up.
        unsafe {
            if first <= last && libc::syscall(libc::SYS_close_range, first, last, 0) != 0 {
                (first..=last.min(MOST_TRIED)).for_each(|descriptor| _ = libc::close(descriptor as i32));
            }
        }
    };
    kept.sort_unstable();
    let mut first = 0;
    for descriptor in kept.into_iter().filter_map(|descriptor| u32::try_from(descriptor).ok()) {
        if descriptor > first {
            close(first, descriptor - 1);
        }
        first = descriptor + 1;
    }
    close(first, u32::MAX);
}

/// Second handles on the regular files that a child would inherit besides its streams, with their numbers.
pub fn inherited_files() -> Vec<(i32, std::fs::File)> {
    let listed = std::fs::read_dir("/proc/self/fd").into_iter().flatten().flatten();
    let open: Vec<i32> = listed.filter_map(|entry| entry.file_name().to_str()?.parse().ok()).collect();
    let duplicate = |descriptor: i32| {
        // SAFETY: one that stays open on `exec` was inherited, so nothing here owns it or closes it meanwhile.
        let inherited = unsafe {
            (libc::fcntl(descriptor, libc::F_GETFD) == 0).then(|| std::os::fd::BorrowedFd::borrow_raw(descriptor))
        };
        let file = std::fs::File::from(inherited?.try_clone_to_owned().ok()?);
        file.metadata().ok()?.is_file().then_some((descriptor, file))
    };
    open.into_iter().filter(|descriptor| *descriptor > 2).filter_map(duplicate).collect()
}

/// The signals with which a user ends a command. They are held back from when this is made.
pub struct Interrupts(libc::sigset_t);

impl Interrupts {
    /// Call it before starting threads.
    pub fn hold() -> Interrupts {
        // SAFETY: the set is a local, and only the calling thread's mask changes.
        unsafe {
            let mut set = std::mem::zeroed();
            for signal in [libc::SIGINT, libc::SIGTERM, libc::SIGHUP, libc::SIGQUIT] {
                libc::sigaddset(&raw mut set, signal);
            }
            libc::pthread_sigmask(libc::SIG_BLOCK, &raw const set, null_mut());
            Interrupts(set)
        }
    }

    pub fn arrives_within(&self, limit: std::time::Duration) -> bool {
        let limit = libc::timespec { tv_sec: limit.as_secs() as i64, tv_nsec: limit.subsec_nanos().into() };
        // SAFETY: the kernel only reads the set and the limit.
        unsafe { libc::sigtimedwait(&raw const self.0, null_mut(), &raw const limit) > 0 }
    }
}

/// Gives up root for good. The user's other processes may then open this one's memory files.
pub fn become_user(user: u32, group: u32) -> io::Result<()> {
    // SAFETY: the calls take plain numbers, and an empty list.
    let failed = unsafe {
        libc::setgroups(0, std::ptr::null()) != 0
            || libc::setresgid(group, group, group) != 0
            || libc::setresuid(user, user, user) != 0
            || libc::prctl(libc::PR_SET_DUMPABLE, 1) != 0
    };
    if failed { Err(io::Error::last_os_error()) } else { Ok(()) }
}

pub fn user_id() -> u32 {
    // SAFETY: has no arguments and cannot fail.
    unsafe { libc::geteuid() }
}

/// Whether libraries can be loaded from the file system that holds `path`.
pub fn allows_execution(path: &std::path::Path) -> bool {
    let Ok(path) = std::ffi::CString::new(path.as_os_str().as_encoded_bytes()) else { return false };
    // SAFETY: the path is a C string, and the result goes to a local.
    unsafe {
        let mut info: libc::statvfs = std::mem::zeroed();
        libc::statvfs(path.as_ptr(), &raw mut info) == 0 && info.f_flag & libc::ST_NOEXEC == 0
    }
}

/// A file in memory, and the path by which child processes can open it while this one lives.
pub fn memory_file(name: &std::ffi::CStr) -> io::Result<(std::fs::File, String)> {
    // SAFETY: the name is a C string, and a descriptor that comes back is ours alone.
    unsafe {
        let fd = libc::memfd_create(name.as_ptr(), libc::MFD_CLOEXEC);
        let path = format!("/proc/{}/fd/{fd}", std::process::id());
        (fd >= 0).then(|| (std::os::fd::FromRawFd::from_raw_fd(fd), path)).ok_or_else(io::Error::last_os_error)
    }
}
