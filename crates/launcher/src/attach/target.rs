//! What `/proc` tells about the process: whether it can be attached to, and if not, why.

use super::refusal::Refusal;
use crate::program::obstacle_in;
use outboard_os::process::user_id;
use procfs::ProcError;
use procfs::process::{MMapPath, Process, Status};
use std::fs::File;

const SECCOMP_STRICT: u32 = 1;

pub struct Target {
    pub process: Process,
    pub name: String,
    pub user: u32,
    pub group: u32,
}

impl Target {
    pub fn open(pid: i32) -> Result<(Target, Status), Refusal> {
        let opened = Process::new(pid).and_then(|process| Ok((process.status()?, process)));
        let (status, process) = opened.map_err(|why| match why {
            ProcError::NotFound(_) => Refusal::NoSuchProcess,
            other => Refusal::Proc(other),
        })?;
        let name = status.name.replace(char::is_control, "?");
        Ok((Target { process, name, user: status.euid, group: status.egid }, status))
    }

    /// Changes nothing in the process.
    pub fn examine(pid: i32) -> Result<Target, Refusal> {
        let (target, status) = Target::open(pid)?;
        match status.state.chars().next() {
            _ if status.tgid != pid => return Err(Refusal::Thread { process: status.tgid }),
            _ if pid as u32 == std::process::id() => return Err(Refusal::Itself),
            _ if status.tracerpid != 0 => return Err(Refusal::Traced { tracer: status.tracerpid }),
            Some('Z' | 'X') => return Err(Refusal::Ended),
            Some('T') => return Err(Refusal::Stopped { pid }),
            _ if status.vmsize.is_none() => return Err(Refusal::KernelThread),
            _ if status.seccomp == Some(SECCOMP_STRICT) => return Err(Refusal::StrictSandbox),
            _ => {}
        }
        let executable = File::open(target.entry("exe")).map_err(|_| target.why_forbidden())?;
        if let Some(obstacle) = obstacle_in(executable) {
            return Err(obstacle.into());
        }
        let about = std::fs::read_to_string(target.entry("status")).unwrap_or_default();
        let shares = |namespace: &str| {
            std::fs::read_link(target.entry(namespace)).ok()
                == std::fs::read_link(format!("/proc/self/{namespace}")).ok()
        };
        if about.lines().any(|line| line.starts_with("x86_Thread_features:") && line.contains("shstk")) {
            Err(Refusal::ShadowStack)
        } else if outboard_seccomp::filters_in(about.as_bytes()) > outboard_seccomp::own_filters() {
            Err(Refusal::Sandbox)
        } else if !shares("ns/pid")
            || !shares("ns/user")
            || !std::path::Path::new(&target.entry(&format!("root/proc/{}", std::process::id()))).exists()
        {
            Err(Refusal::OtherContainer)
        } else if target.is_served() {
            Err(Refusal::AlreadyAttached)
        } else if target.was_launched() {
            Err(Refusal::AlreadyLaunched)
        } else {
            Ok(target)
        }
    }

    pub fn pid(&self) -> i32 {
        self.process.pid
    }

    pub fn entry(&self, name: &str) -> String {
        format!("/proc/{}/{name}", self.pid())
    }

    /// The likeliest reason why the kernel denies access to the process, with its fix.
    pub fn why_forbidden(&self) -> Refusal {
        let pid = self.pid();
        let scope = std::fs::read_to_string("/proc/sys/kernel/yama/ptrace_scope").unwrap_or_default();
        match (scope.trim(), user_id()) {
            ("3", _) => Refusal::PtraceDisabled,
            (_, 0) => Refusal::NoCapability,
            (_, user) if user != self.user => Refusal::OtherUser { pid },
            ("1" | "2", _) => Refusal::PtraceRestricted { pid },
            _ => Refusal::Privileged { pid },
        }
    }

    pub fn is_alive(&self) -> bool {
        // A process loses its memory a moment before it becomes a zombie.
        self.process.stat().is_ok_and(|stat| stat.num_threads > 1 || stat.vsize > 0)
    }

    /// Whether one of the agent's threads is in it.
    pub fn is_served(&self) -> bool {
        let threads = self.process.tasks().into_iter().flatten().flatten();
        threads
            .filter(|thread| thread.tid != self.pid())
            .any(|thread| thread.stat().is_ok_and(|stat| stat.comm == "outboard"))
    }

    fn was_launched(&self) -> bool {
        let is_agent = |path: &MMapPath| matches!(path, MMapPath::Path(path) if path.extension().is_some_and(|ending| ending == "agent"));
        let has_session = self
            .process
            .environ()
            .is_ok_and(|all| all.contains_key(std::ffi::OsStr::new(outboard_shared_memory::session::VARIABLE)));
        has_session || self.process.maps().is_ok_and(|maps| maps.iter().any(|map| is_agent(&map.pathname)))
    }
}
