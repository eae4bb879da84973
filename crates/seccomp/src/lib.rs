//! The system calls that the agent may make, and whether a seccomp filter spares them.
//!
//! A filter that is seen being set is evaluated. One that was inherited cannot be read, so a throw-away process tries
//! it.
//!
//! Invariant: a filter whose effect cannot be told counts as one that does not spare the agent.

mod bpf;

use libc::*;

#[derive(Clone, Copy)]
enum Argument {
    Is(i64),
    /// It varies. With this value the call does nothing.
    Any(i64),
}

use Argument::{Any, Is};

#[derive(Clone, Copy, PartialEq)]
enum Need {
    /// The agent does without it if it fails.
    Wanted,
    /// A failure would lose a signal, leak, or make the C library or Rust's abort.
    Essential,
    /// The C library does without it only if it failed at the program's start.
    AsAtStart,
}

use Need::{AsAtStart, Essential, Wanted};

struct Call {
    number: i64,
    need: Need,
    /// Those that are left out vary, and are tried as zero.
    arguments: &'static [Argument],
}

const fn call(number: i64, need: Need, arguments: &'static [Argument]) -> Call {
    Call { number, need, arguments }
}

const POSIX_THREAD: i32 = CLONE_VM
    | CLONE_FS
    | CLONE_FILES
    | CLONE_SYSVSEM
    | CLONE_SIGHAND
    | CLONE_THREAD
    | CLONE_SETTLS
    | CLONE_PARENT_SETTID
    | CLONE_CHILD_CLEARTID;
const READ_WRITE: i64 = (PROT_READ | PROT_WRITE) as i64;
const READ_EXECUTE: i64 = (PROT_READ | PROT_EXEC) as i64;
const PROCMAP_QUERY: i64 = 0xc068_6611;
const NO_DESCRIPTOR: Argument = Any(-1);

/// Every system call of the agent, and of the C library on its behalf. A new one must be added here.
const AGENT_CALLS: &[Call] = &[
    call(SYS_rt_sigreturn, Essential, &[]),
    call(SYS_rt_sigaction, Essential, &[]),
    call(SYS_rt_sigprocmask, Essential, &[]),
    call(SYS_rt_sigpending, Essential, &[]),
    call(SYS_getpid, Essential, &[]),
    call(SYS_gettid, Essential, &[]),
    call(SYS_futex, Essential, &[Any(0), Any(FUTEX_WAKE as i64)]),
    call(SYS_exit, Essential, &[]),
    call(SYS_tgkill, Essential, &[]),
    call(SYS_kill, Essential, &[]),
    call(SYS_getpgid, Essential, &[]),
    call(SYS_rt_sigqueueinfo, Essential, &[]),
    call(SYS_rt_tgsigqueueinfo, Essential, &[]),
    call(SYS_sigaltstack, Essential, &[]),
    call(SYS_timer_create, Wanted, &[]),
    call(SYS_timer_settime, Essential, &[Any(-1)]),
    call(SYS_timer_delete, Essential, &[Any(-1)]),
    call(SYS_clock_gettime, Essential, &[]),
    call(SYS_clock_nanosleep, Essential, &[]),
    call(SYS_sched_yield, Wanted, &[]),
    call(SYS_sched_getaffinity, Wanted, &[]),
    call(SYS_getrusage, Wanted, &[]),
    call(SYS_getrandom, Wanted, &[]),
    call(SYS_prctl, Wanted, &[Is(PR_GET_SECCOMP as i64)]),
    call(SYS_prctl, Wanted, &[Is(PR_SET_NAME as i64)]),
    call(SYS_brk, Wanted, &[]),
    call(SYS_mmap, Essential, &[Any(0), Any(0), Is(READ_WRITE), Any((MAP_PRIVATE | MAP_ANONYMOUS) as i64)]),
    call(SYS_mmap, Wanted, &[Any(0), Any(0), Is(READ_WRITE), Is(MAP_SHARED as i64)]),
    call(SYS_mprotect, Wanted, &[Any(0), Any(0), Any(READ_WRITE)]),
    call(SYS_mprotect, Wanted, &[Any(0), Any(0), Is(PROT_NONE as i64)]),
    call(SYS_mprotect, Wanted, &[Any(0), Any(0), Is(READ_EXECUTE)]),
    call(SYS_mprotect, Wanted, &[Any(0), Any(0), Is(READ_WRITE | READ_EXECUTE)]),
    call(SYS_munmap, Essential, &[]),
    call(SYS_mremap, Wanted, &[]),
    call(SYS_madvise, Wanted, &[Any(0), Any(0), Any(MADV_POPULATE_READ as i64)]),
    call(SYS_madvise, Wanted, &[Any(0), Any(0), Is(MADV_POPULATE_WRITE as i64)]),
    call(SYS_madvise, Wanted, &[Any(0), Any(0), Is(MADV_HUGEPAGE as i64)]),
    call(SYS_madvise, Wanted, &[Any(0), Any(0), Is(MADV_WIPEONFORK as i64)]),
    call(SYS_madvise, Wanted, &[Any(0), Any(0), Is(MADV_NOHUGEPAGE as i64)]),
    call(SYS_mmap, Wanted, &[Any(0), Any(0), Is(READ_WRITE), Is((MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE) as i64)]),
    call(SYS_prlimit64, Wanted, &[Is(0), Is(RLIMIT_AS as i64), Is(0)]),
    call(SYS_prlimit64, Wanted, &[Is(0), Is(RLIMIT_DATA as i64), Is(0)]),
    call(SYS_membarrier, Wanted, &[]),
    call(SYS_openat, Wanted, &[Is(AT_FDCWD as i64), Any(0), Is((O_RDONLY | O_CLOEXEC) as i64)]),
    call(SYS_openat, Wanted, &[Is(AT_FDCWD as i64), Any(0), Any((O_RDWR | O_CLOEXEC) as i64)]),
    call(SYS_read, Wanted, &[NO_DESCRIPTOR]),
    call(SYS_pread64, Wanted, &[NO_DESCRIPTOR]),
    // It is made on the program's behalf, by any thread, so it must have the same result on each.
    call(SYS_write, Essential, &[NO_DESCRIPTOR]),
    call(SYS_fcntl, Wanted, &[NO_DESCRIPTOR, Is(F_GETFL as i64)]),
    call(SYS_ioctl, Wanted, &[NO_DESCRIPTOR, Is(TIOCGPGRP as i64)]),
    call(SYS_poll, Wanted, &[]),
    call(SYS_rt_sigtimedwait, Wanted, &[]),
    call(SYS_arch_prctl, Essential, &[Any(0)]),
    call(SYS_access, Wanted, &[]),
    call(SYS_prlimit64, Wanted, &[Is(0), Is(RLIMIT_FSIZE as i64), Is(0)]),
    call(SYS_mmap, Wanted, &[Any(0), Any(0), Is(READ_EXECUTE), Is(MAP_PRIVATE as i64)]),
    call(SYS_lseek, Wanted, &[NO_DESCRIPTOR]),
    call(SYS_ioctl, Wanted, &[NO_DESCRIPTOR, Is(PROCMAP_QUERY)]),
    call(SYS_getdents64, Wanted, &[NO_DESCRIPTOR]),
    call(SYS_close, Essential, &[NO_DESCRIPTOR]),
    call(SYS_close_range, Wanted, &[Any(1)]),
    call(SYS_readlink, Wanted, &[]),
    call(SYS_fstat, Wanted, &[NO_DESCRIPTOR]),
    call(SYS_newfstatat, Wanted, &[]),
    call(SYS_statx, Wanted, &[]),
    call(SYS_clone, Wanted, &[Is(POSIX_THREAD as i64)]),
    call(SYS_clone, Wanted, &[Is(outboard_os::descriptors::STAND_IN as i64)]),
    call(SYS_clone3, Wanted, &[]),
    call(SYS_set_robust_list, Wanted, &[]),
    call(SYS_rseq, AsAtStart, &[]),
];

/// What the launcher needs besides, for the shared memory, the agent's file and the worker.
const LAUNCHER_CALLS: &[Call] = &[
    call(SYS_memfd_create, Wanted, &[]),
    call(SYS_ftruncate, Wanted, &[NO_DESCRIPTOR]),
    call(SYS_mkdir, Wanted, &[]),
    call(SYS_rename, Wanted, &[]),
    call(SYS_unlink, Wanted, &[]),
    call(SYS_symlink, Wanted, &[]),
    call(SYS_chmod, Wanted, &[]),
    call(SYS_fchmod, Wanted, &[NO_DESCRIPTOR]),
    call(SYS_statfs, Wanted, &[]),
];

/// What it needs even to stand in for a program that runs unaided.
const SUPERVISOR_CALLS: &[Call] = &[
    call(SYS_socketpair, Essential, &[Is(AF_UNIX as i64), Is((SOCK_SEQPACKET | SOCK_CLOEXEC) as i64)]),
    call(SYS_sendto, Essential, &[NO_DESCRIPTOR]),
    call(SYS_recvfrom, Essential, &[NO_DESCRIPTOR]),
    call(SYS_signalfd4, Essential, &[NO_DESCRIPTOR]),
    call(SYS_poll, Essential, &[]),
    call(SYS_setpgid, Wanted, &[Is(i32::MAX as i64)]),
];

/// Whether the agent can go on under this filter.
pub fn spares_agent(filter: &[sock_filter]) -> bool {
    AGENT_CALLS.iter().all(|call| {
        let is_fine = |verdict: u32| match verdict & SECCOMP_RET_ACTION_FULL {
            SECCOMP_RET_ALLOW | SECCOMP_RET_LOG => true,
            // An error of zero pretends that the call was made.
            SECCOMP_RET_ERRNO => call.need == Wanted && verdict & SECCOMP_RET_DATA != 0,
            _ => false,
        };
        bpf::always(filter, &call.words(), is_fine)
    })
}

impl Call {
    /// As in `struct seccomp_data`.
    fn words(&self) -> [Option<u32>; 16] {
        const AUDIT_ARCH_X86_64: u32 = 0xc000_003e;
        let mut words = [None; 16];
        words[0] = Some(self.number as u32);
        words[1] = Some(AUDIT_ARCH_X86_64);
        for (halves, argument) in words[4..].chunks_exact_mut(2).zip(self.arguments) {
            if let Is(value) = *argument {
                halves[0] = Some(value as u32);
                // A negative `int` may have either upper half.
                halves[1] = (value >= 0).then_some((value >> 32) as u32);
            }
        }
        words
    }

    /// False if it is essential and is refused.
    fn attempt(&self) -> bool {
        if [SYS_rt_sigreturn, SYS_exit, SYS_clone].contains(&self.number) {
            return true;
        }
        let [a, b, c, d] = [0, 1, 2, 3].map(|at| self.arguments.get(at).map_or(0, |(Is(value) | Any(value))| *value));
        // SAFETY: each call is given null pointers, no length or no descriptor, and so does nothing.
        let failed = unsafe { syscall(self.number, a, b, c, d, 0usize, 0usize) } < 0;
        let is_our_doing = matches!(std::io::Error::last_os_error().raw_os_error(), Some(EINVAL | EFAULT | EBADF));
        !failed || is_our_doing || self.need != Essential
    }
}

/// How many filters the thread with this status in `/proc` is under.
pub fn filters_in(status: &[u8]) -> Option<u32> {
    let field = |name: &[u8]| {
        let value = status.split(|byte| *byte == b'\n').find_map(|line| line.strip_prefix(name))?;
        std::str::from_utf8(value).ok()?.trim().parse::<u32>().ok()
    };
    // Linux counts them since 5.9, and has no such line at all if it was built without seccomp.
    field(b"Seccomp_filters:").or(field(b"Seccomp:").map(|mode| mode.min(1))).or((!status.is_empty()).then_some(0))
}

/// The same for the calling thread. It makes only calls that the dynamic loader makes too.
pub fn own_filters() -> Option<u32> {
    let mut status = [0u8; 8192];
    // SAFETY: the path is a C string, the buffer is a local, and the descriptor is ours.
    let len = unsafe {
        let path = c"/proc/thread-self/status".as_ptr();
        let descriptor = syscall(SYS_openat, AT_FDCWD, path, O_RDONLY | O_CLOEXEC);
        (descriptor >= 0).then_some(())?;
        let len = syscall(SYS_read, descriptor, status.as_mut_ptr(), status.len());
        syscall(SYS_close, descriptor);
        len
    };
    filters_in(&status[..usize::try_from(len).ok()?])
}

/// Whether the launcher and the agent can work under the filters that this process has inherited. Call it while the
/// process has one thread.
pub fn inherited_filters_spare_us() -> bool {
    inherited_filters_allow(try_everything)
}

/// The same for the launcher alone, with no agent and no worker.
pub fn inherited_filters_spare_supervisor() -> bool {
    inherited_filters_allow(|| SUPERVISOR_CALLS.iter().all(Call::attempt))
}

fn inherited_filters_allow(trial: fn() -> bool) -> bool {
    if own_filters().is_none_or(|filters| filters == 0) {
        return true;
    }
    // SAFETY: the child has the only thread's state, and ends without returning. The actions and the status are locals.
    unsafe {
        // While the signal is ignored, a child leaves no status.
        let mut given: sigaction = std::mem::zeroed();
        sigaction(SIGCHLD, &std::mem::zeroed(), &raw mut given);
        let child = fork();
        if child == 0 {
            // Its death is to leave no core.
            prctl(PR_SET_DUMPABLE, 0);
            _exit(i32::from(!trial()));
        }
        let mut status = -1;
        if child > 0 {
            waitpid(child, &raw mut status, 0);
        }
        sigaction(SIGCHLD, &raw const given, std::ptr::null_mut());
        status == 0
    }
}

fn try_everything() -> bool {
    extern "C" fn nothing(_: i32) {}
    extern "C" fn idle(_: *mut c_void) -> *mut c_void {
        std::ptr::dangling_mut()
    }
    // SAFETY: all of this concerns the throw-away process alone, and the pointers are to locals.
    unsafe {
        signal(SIGUSR1, nothing as *const () as usize);
        raise(SIGUSR1);
        let (mut thread, mut result) = (0, std::ptr::null_mut());
        let has_thread = pthread_create(&raw mut thread, std::ptr::null(), idle, std::ptr::null_mut()) == 0;
        if !has_thread || pthread_join(thread, &raw mut result) != 0 || result.is_null() {
            return false;
        }
    }
    outboard_os::descriptors::apart(|| ());
    AGENT_CALLS.iter().chain(LAUNCHER_CALLS).all(Call::attempt)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn rule(code: u32, k: u32, jt: u8, jf: u8) -> sock_filter {
        sock_filter { code: code as u16, jt, jf, k }
    }

    /// Gives `verdict` for the call if the low half of its first argument has one of `bits`.
    fn filter(number: i64, bits: u32, verdict: u32) -> [sock_filter; 6] {
        [
            rule(BPF_LD | BPF_W | BPF_ABS, 0, 0, 0),
            rule(BPF_JMP | BPF_JEQ, number as u32, 0, 3),
            rule(BPF_LD | BPF_W | BPF_ABS, 16, 0, 0),
            rule(BPF_JMP | BPF_JSET, bits, 0, 1),
            rule(BPF_RET, verdict, 0, 0),
            rule(BPF_RET, SECCOMP_RET_ALLOW, 0, 0),
        ]
    }

    #[test]
    fn a_filter_is_judged_by_what_it_does_to_our_calls() {
        let refusal = SECCOMP_RET_ERRNO | EPERM as u32;
        assert!(spares_agent(&filter(SYS_ptrace, !0, SECCOMP_RET_KILL_PROCESS)));
        assert!(spares_agent(&filter(SYS_clone, CLONE_NEWUSER as u32, SECCOMP_RET_KILL_PROCESS)));
        assert!(spares_agent(&filter(SYS_membarrier, !0, refusal)));
        assert!(!spares_agent(&filter(SYS_clone, CLONE_THREAD as u32, SECCOMP_RET_KILL_THREAD)));
        assert!(!spares_agent(&filter(SYS_mremap, 1 << 20, SECCOMP_RET_TRAP)));
        assert!(!spares_agent(&filter(SYS_madvise, !0, SECCOMP_RET_ERRNO)));
        assert!(!spares_agent(&filter(SYS_rt_sigprocmask, !0, refusal)));
        assert!(!spares_agent(&[]));
    }

    #[test]
    fn a_filter_is_run_through_its_arithmetic_and_memory() {
        let spares_if_killing_twice = |twice: i64| {
            spares_agent(&[
                rule(BPF_LD | BPF_W | BPF_ABS, 0, 0, 0),
                rule(BPF_ST, 3, 0, 0),
                rule(BPF_LDX | BPF_MEM, 3, 0, 0),
                rule(BPF_ALU | BPF_ADD | BPF_X, 0, 0, 0),
                rule(BPF_JMP | BPF_JEQ, twice as u32, 0, 1),
                rule(BPF_RET, SECCOMP_RET_KILL_PROCESS, 0, 0),
                rule(BPF_RET, SECCOMP_RET_ALLOW, 0, 0),
            ])
        };
        assert_eq!([2 * SYS_ptrace, 2 * SYS_futex].map(spares_if_killing_twice), [true, false]);
    }

    #[test]
    fn what_cannot_be_told_counts_against_a_filter() {
        let (load_address, allow) = (rule(BPF_LD | BPF_W | BPF_ABS, 8, 0, 0), rule(BPF_RET, SECCOMP_RET_ALLOW, 0, 0));
        assert!(spares_agent(&[load_address, rule(BPF_JMP | BPF_JGT, 5, 0, 0), allow]));
        assert!(!spares_agent(&[load_address, rule(BPF_JMP | BPF_JGT, 5, 1, 0), allow]), "one path runs off the end");
        assert!(!spares_agent(&[rule(BPF_ALU | BPF_DIV | BPF_X, 0, 0, 0), allow]), "it may divide by zero");
        assert!(!spares_agent(&[load_address, rule(BPF_RET | 0x10, 0, 0, 0)]), "the verdict is the address");
    }

    #[test]
    fn filters_are_counted_on_old_and_new_kernels() {
        let statuses = ["Seccomp:\t2\nSeccomp_filters:\t3\n", "Name:\tx\nSeccomp:\t2\n", "Name:\tx\n", ""];
        assert_eq!(statuses.map(|status| filters_in(status.as_bytes())), [Some(3), Some(1), Some(0), None]);
    }
}
