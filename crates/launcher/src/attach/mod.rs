//! `outboard attach`: serves a process that is already running, until it ends or the user detaches.

mod inject;
mod progress;
mod refusal;
mod target;

pub use inject::inject;

use crate::agent_file::{AgentFile, AgentImage};
use crate::error::Error;
use crate::options::Options;
use crate::publish::{exit_if_different, publish};
use crate::services::Services;
use outboard_os::process::{Interrupts, become_user, user_id};
use outboard_shared_memory::session::Header;
use outboard_user_io::{Destination, complain};
use outboard_worker_api::Mode;
use progress::Progress;
use refusal::Refusal;
use std::io::Write;
use std::os::unix::process::CommandExt;
use std::process::{Command, Stdio};
use std::sync::atomic::Ordering::Relaxed;
use std::time::{Duration, Instant};
use target::Target;

/// Short enough that Ctrl-C seems to act at once.
const POLL: Duration = Duration::from_millis(20);
/// The agent needs a few ticks to restore the code, unless the process is stopped.
const DETACH_TIME: Duration = Duration::from_secs(3);

pub fn attach(pid: i32, options: &Options, agent: AgentImage) -> Result<(), Error> {
    let refused = |why: Refusal| Error::CannotAttach { pid, source: why.into() };
    let target = Target::examine(pid).map_err(refused)?;
    let destination = options.report.as_deref().map(Destination::open).transpose()?;
    let interrupts = Interrupts::hold();
    let services = Services::new(options, &Mode::Accelerate, target.entry("exe").as_ref())?;
    let mut services = services.map_err(|obstacle| refused(obstacle.into()))?;
    let agent =
        AgentFile::addressed(agent, &services.session.address()).map_err(|obstacle| refused(obstacle.into()))?;
    load(&target, &agent).map_err(refused)?;
    let (session, started) = (services.session.clone(), Instant::now());
    if !session.header().attached.load(Relaxed) {
        return Err(refused(Refusal::AgentFailed));
    }
    services.start();
    let say = |message: &str| (!options.quiet).then(|| complain(message));
    say(&format!("attached to process {pid} ({}); Ctrl-C detaches", target.name));
    let mut progress = Progress::new(session.header(), started, options.quiet);
    let ending = loop {
        if interrupts.arrives_within(POLL) {
            break detach(session.header(), &target);
        } else if !target.is_alive() {
            break "the process has ended";
        } else if !session.header().attached.load(Relaxed) {
            break "detached, because the program has no thread left, or has entered a sandbox";
        } else if !target.is_served() && target.is_alive() {
            break "the process has replaced its program; attach again to speed up the new one";
        } else if progress.is_due() {
            progress.show();
        }
    };
    progress.clear();
    say(ending);
    let report = services.finish(true, started.elapsed());
    publish(&report, options, destination, !options.quiet);
    exit_if_different(&report, options);
    Ok(())
}

/// A helper borrows the thread, so that killing this command cannot leave that thread halfway through a call. It alone
/// keeps root: the worker reads what the process sends, and so runs as the process's user.
fn load(target: &Target, agent: &AgentFile) -> Result<(), Refusal> {
    let mut command = Command::new("/proc/self/exe");
    command.arg0("outboard").args(["inject", &target.pid().to_string()]).arg(&agent.path).process_group(0);
    let helper = command.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn();
    let mut helper = helper.map_err(Refusal::NoHelper)?;
    let changed = if user_id() == 0 && target.user != 0 { become_user(target.user, target.group) } else { Ok(()) };
    if changed.is_ok() {
        let _ = helper.stdin.as_mut().map(|go| go.write_all(b"go"));
    }
    let output = helper.wait_with_output().map_err(Refusal::NoHelper)?;
    changed.map_err(Refusal::CannotBecomeUser)?;
    match String::from_utf8_lossy(&output.stdout).trim() {
        _ if output.status.success() => Ok(()),
        "" => Err(Refusal::HelperFailed(output.status)),
        why => Err(Refusal::FromHelper(why.into())),
    }
}

fn detach(header: &Header, target: &Target) -> &'static str {
    header.detach.store(true, Relaxed);
    let deadline = Instant::now() + DETACH_TIME;
    while header.attached.load(Relaxed) && target.is_served() {
        if Instant::now() > deadline {
            return "detached; the process is not running now, and gets its original code back when it continues";
        }
        std::thread::sleep(POLL / 4);
    }
    "detached; the process goes on with its original code"
}
