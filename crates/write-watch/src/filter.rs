//! The seccomp filter, and whether this system lets a process set it.

use crate::calls::{I386, Meaning, WRITING_FLAGS, X86_64, of_architecture};
use libc::{BPF_ABS, BPF_JEQ, BPF_JMP, BPF_JSET, BPF_LD, BPF_RET, BPF_W, seccomp_data, sock_filter};
use std::io;
use std::mem::offset_of;
use std::os::fd::{FromRawFd, OwnedFd};

/// Before this, a listener is not told when the last process under its filter has ended, or cannot let a call go on.
const OLDEST_LINUX: [u32; 2] = [5, 8];

#[derive(Debug, thiserror::Error)]
pub enum Unavailable {
    #[error("that needs Linux 5.8 or later")]
    OldKernel,
    #[error("something else already supervises this process's system calls")]
    Taken,
    #[error("this system does not allow the seccomp filter that finds them")]
    Forbidden,
}

fn rule(code: u32, k: u32, if_true: usize, if_false: usize) -> sock_filter {
    sock_filter { code: code as u16, jt: if_true as u8, jf: if_false as u8, k }
}

fn load(offset: usize) -> sock_filter {
    rule(BPF_LD | BPF_W | BPF_ABS, offset as u32, 0, 0)
}

fn only_if_equal(value: u32, rules: Vec<sock_filter>) -> Vec<sock_filter> {
    [vec![rule(BPF_JMP | BPF_JEQ, value, 0, rules.len())], rules].concat()
}

pub struct Filter(Vec<sock_filter>);

impl Filter {
    pub fn new() -> Filter {
        let [allow, notify] = [libc::SECCOMP_RET_ALLOW, libc::SECCOMP_RET_USER_NOTIF].map(|k| rule(BPF_RET, k, 0, 0));
        let mut rules = vec![load(offset_of!(seccomp_data, arch))];
        for architecture in [X86_64, I386] {
            let mut own = vec![load(offset_of!(seccomp_data, nr))];
            for (number, meaning) in of_architecture(architecture) {
                let verdict = match meaning {
                    Meaning::Open { flags, .. } => {
                        let load_flags = load(offset_of!(seccomp_data, args) + flags * size_of::<u64>());
                        vec![load_flags, rule(BPF_JMP | BPF_JSET, WRITING_FLAGS as u32, 0, 1), notify, allow]
                    }
                    _ => vec![notify],
                };
                own.extend(only_if_equal(number, verdict));
            }
            own.push(allow);
            rules.extend(only_if_equal(architecture, own));
        }
        rules.push(allow);
        Filter(rules)
    }

    /// Puts the calling thread under it, and gives the listener. It is safe between `fork` and `exec`.
    pub fn install(&self) -> io::Result<OwnedFd> {
        // Older kernels would otherwise slow the program down with a mitigation that is meant for sandboxes.
        let basic = libc::SECCOMP_FILTER_FLAG_NEW_LISTENER | libc::SECCOMP_FILTER_FLAG_SPEC_ALLOW;
        // From Linux 5.19, a signal does not interrupt a call that is being dealt with.
        let attempt = || self.set(basic | libc::SECCOMP_FILTER_FLAG_WAIT_KILLABLE_RECV).or_else(|_| self.set(basic));
        attempt().or_else(|_| {
            // SAFETY: takes plain numbers. Only a privileged process may set a filter without this.
            unsafe { libc::prctl(libc::PR_SET_NO_NEW_PRIVS, 1_u64, 0_u64, 0_u64, 0_u64) };
            attempt()
        })
    }

    fn set(&self, flags: u64) -> io::Result<OwnedFd> {
        let program = libc::sock_fprog { len: self.0.len() as u16, filter: self.0.as_ptr().cast_mut() };
        // SAFETY: the kernel only reads the rules, and a descriptor that comes back is ours alone.
        unsafe {
            let listener = libc::syscall(libc::SYS_seccomp, libc::SECCOMP_SET_MODE_FILTER, flags, &raw const program);
            (listener >= 0).then(|| OwnedFd::from_raw_fd(listener as i32)).ok_or_else(io::Error::last_os_error)
        }
    }
}

/// A throw-away process tries the filter, since an inherited one may kill for that.
pub fn check_available() -> Result<(), Unavailable> {
    let release = std::fs::read_to_string("/proc/sys/kernel/osrelease").unwrap_or_default();
    let version = release.split(|letter: char| !letter.is_ascii_digit()).map(|part| part.parse().unwrap_or(0_u32));
    if !release.is_empty() && version.take(2).lt(OLDEST_LINUX) {
        return Err(Unavailable::OldKernel);
    }
    let (filter, mut status) = (Filter::new(), -1);
    // SAFETY: the child makes only system calls, and ends without returning. The actions and the status are locals.
    unsafe {
        // While the signal is ignored, a child leaves no status.
        let mut given: libc::sigaction = std::mem::zeroed();
        libc::sigaction(libc::SIGCHLD, &std::mem::zeroed(), &raw mut given);
        let child = libc::fork();
        if child == 0 {
            // Its death is to leave no core.
            libc::prctl(libc::PR_SET_DUMPABLE, 0);
            libc::_exit(filter.install().err().and_then(|error| error.raw_os_error()).unwrap_or(0));
        }
        if child > 0 {
            libc::waitpid(child, &raw mut status, 0);
        }
        libc::sigaction(libc::SIGCHLD, &raw const given, std::ptr::null_mut());
    }
    match libc::WIFEXITED(status).then(|| libc::WEXITSTATUS(status)) {
        Some(0) => Ok(()),
        Some(libc::EBUSY) => Err(Unavailable::Taken),
        _ => Err(Unavailable::Forbidden),
    }
}
