//! What `/proc` tells about the process: whether it can be attached to, and if not, why.

use crate::program::obstacle_in;
use outboard_os::process::user_id;
use procfs::ProcError;
use procfs::process::{MMapPath, Process, Status};
use std::fs::File;

const SECCOMP_STRICT: u32 = 1;

pub struct Target {
    pub process: Process,
    pub name: String,
    /// The user and group.
    pub owner: (u32, u32),
}

impl Target {
    pub fn open(pid: i32) -> Result<(Target, Status), String> {
        let opened = Process::new(pid).and_then(|process| Ok((process.status()?, process)));
        let (status, process) = opened.map_err(|why| match why {
            ProcError::NotFound(_) => "there is no such process".into(),
            other => other.to_string(),
        })?;
        let name = status.name.replace(char::is_control, "?");
        Ok((Target { process, name, owner: (status.euid, status.egid) }, status))
    }

    /// Changes nothing in the process.
    pub fn examine(pid: i32) -> Result<Target, String> {
        let (target, status) = Target::open(pid)?;
        let refuse = |why: &str| Err(why.into());
        match status.state.chars().next() {
            _ if status.tgid != pid => return Err(format!("that is a thread; give its process, {}", status.tgid)),
            _ if pid as u32 == std::process::id() => return refuse("that is this command itself"),
            _ if status.tracerpid != 0 => {
                return Err(format!("process {} is tracing it; end that debugger or tracer first", status.tracerpid));
            }
            Some('Z' | 'X') => return refuse("it has ended"),
            Some('T') => return Err(format!("it is stopped; continue it first with `kill -CONT {pid}`")),
            _ if status.vmsize.is_none() => return refuse("it is a thread of Linux itself, and no program"),
            _ if status.seccomp == Some(SECCOMP_STRICT) => {
                return refuse("its sandbox would kill it for loading a library; start it with `outboard run`");
            }
            _ => {}
        }
        let executable = File::open(target.entry("exe")).map_err(|_| target.why_forbidden())?;
        if let Some(why) = obstacle_in(executable) {
            return refuse(why);
        }
        let about = std::fs::read_to_string(target.entry("status")).unwrap_or_default();
        let shares = |namespace: &str| {
            std::fs::read_link(target.entry(namespace)).ok()
                == std::fs::read_link(format!("/proc/self/{namespace}")).ok()
        };
        if about.lines().any(|line| line.starts_with("x86_Thread_features:") && line.contains("shstk")) {
            refuse("it uses a shadow stack, which forbids borrowing a thread; start it with `outboard run`")
        } else if outboard_seccomp::filters_in(about.as_bytes()) > outboard_seccomp::own_filters() {
            refuse("its sandbox might kill it for what Outboard does; start it with `outboard run`")
        } else if !shares("ns/pid")
            || !shares("ns/user")
            || !std::path::Path::new(&target.entry(&format!("root/proc/{}", std::process::id()))).exists()
        {
            refuse("it is in another container; run `outboard attach` inside that container")
        } else if target.is_served() {
            refuse("Outboard is attached to it already")
        } else if target.was_launched() {
            refuse("it was started by Outboard, which is in it already")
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
    pub fn why_forbidden(&self) -> String {
        let sudo = format!("run `sudo outboard attach {}`", self.pid());
        let scope = std::fs::read_to_string("/proc/sys/kernel/yama/ptrace_scope").unwrap_or_default();
        match (scope.trim(), user_id()) {
            ("3", _) => "kernel.yama.ptrace_scope is 3, which forbids ptrace until a reboot; start the program with `outboard run`".into(),
            (_, 0) => "ptrace is not permitted here; in a container, add the capability SYS_PTRACE (docker run --cap-add SYS_PTRACE), or start the program with `outboard run`".into(),
            (_, user) if user != self.owner.0 => format!("it belongs to another user; {sudo}"),
            ("1" | "2", _) => format!("kernel.yama.ptrace_scope forbids ptrace; {sudo}, or `sudo sysctl kernel.yama.ptrace_scope=0`"),
            _ => format!("ptrace is not permitted, because the process is privileged or not dumpable, or a sandbox forbids it; {sudo}"),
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
