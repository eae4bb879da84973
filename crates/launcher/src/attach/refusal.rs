//! Why a process cannot be attached to. Each message ends with what to do instead.

use std::io;
use std::process::ExitStatus;

#[derive(Debug, thiserror::Error)]
pub enum Refusal {
    #[error("there is no such process")]
    NoSuchProcess,
    #[error(transparent)]
    Proc(procfs::ProcError),
    #[error(transparent)]
    Obstacle(#[from] crate::error::Obstacle),
    #[error("that is a thread; give its process, {process}")]
    Thread { process: i32 },
    #[error("that is this command itself")]
    Itself,
    #[error("process {tracer} is tracing it; end that debugger or tracer first")]
    Traced { tracer: i32 },
    #[error("it has ended")]
    Ended,
    #[error("it is stopped; continue it first with `kill -CONT {pid}`")]
    Stopped { pid: i32 },
    #[error("it is a thread of Linux itself, and no program")]
    KernelThread,
    #[error("its sandbox would kill it for loading a library; start it with `outboard run`")]
    StrictSandbox,
    #[error("its sandbox might kill it for what Outboard does; start it with `outboard run`")]
    Sandbox,
    #[error("it uses a shadow stack, which forbids borrowing a thread; start it with `outboard run`")]
    ShadowStack,
    #[error("it is in another container; run `outboard attach` inside that container")]
    OtherContainer,
    #[error("Outboard is attached to it already")]
    AlreadyAttached,
    #[error("it was started by Outboard, which is in it already")]
    AlreadyLaunched,

    #[error(
        "kernel.yama.ptrace_scope is 3, which forbids ptrace until a reboot; start the program with `outboard run`"
    )]
    PtraceDisabled,
    #[error(
        "ptrace is not permitted here; in a container, add the capability SYS_PTRACE \
         (docker run --cap-add SYS_PTRACE), or start the program with `outboard run`"
    )]
    NoCapability,
    #[error("it belongs to another user; run `sudo outboard attach {pid}`")]
    OtherUser { pid: i32 },
    #[error(
        "kernel.yama.ptrace_scope forbids ptrace; run `sudo outboard attach {pid}`, \
         or `sudo sysctl kernel.yama.ptrace_scope=0`"
    )]
    PtraceRestricted { pid: i32 },
    #[error(
        "ptrace is not permitted, because the process is privileged or not dumpable, or a sandbox forbids it; \
         run `sudo outboard attach {pid}`"
    )]
    Privileged { pid: i32 },

    #[error(
        "its C library has been replaced on disk since it started, or is older than glibc 2.34; \
         start it again with `outboard run`"
    )]
    NoDlopen,
    #[error(
        "it was always inside its memory allocator, the C library or a signal handler; \
         try again, or start it with `outboard run`"
    )]
    NoSafeMoment,
    #[error("it is waiting for a device or a child; try again later")]
    Unstoppable,
    #[error("it could not load the agent: {0}")]
    NotLoaded(io::Error),
    #[error(
        "the agent was loaded, but could not start a thread or reach its shared memory; \
         start the program with `outboard run`"
    )]
    AgentFailed,

    #[error("a helper could not start: {0}")]
    NoHelper(io::Error),
    #[error("this command could not become its user: {0}")]
    CannotBecomeUser(io::Error),
    #[error("a helper failed ({0})")]
    HelperFailed(ExitStatus),
    /// One of the above, as the helper's process has printed it.
    #[error("{0}")]
    FromHelper(String),
}
