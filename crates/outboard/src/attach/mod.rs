//! `outboard attach`: serves a process that is already running, until it ends or the user detaches.

mod inject;
mod target;

pub use inject::inject;

use crate::agent_file::AgentFile;
use crate::backing::Backing;
use crate::options::{Mode, Options};
use crate::report::Destination;
use crate::{Failure, complain, publish};
use outboard_os::process::{Interrupts, become_user, user_id};
use outboard_shared_memory::session::Header;
use std::io::{IsTerminal, Write};
use std::os::unix::process::CommandExt;
use std::process::{Command, ExitCode, Stdio};
use std::sync::atomic::Ordering::Relaxed;
use std::time::{Duration, Instant};
use target::Target;

const POLL: Duration = Duration::from_millis(20);
const PROGRESS_ON_TERMINAL: Duration = Duration::from_millis(250);
const PROGRESS_IN_LOG: Duration = Duration::from_secs(60);
const DETACH_TIME: Duration = Duration::from_secs(3);

pub fn attach(pid: i32, options: &Options) -> Result<ExitCode, Failure> {
    let refused = |why: String| format!("cannot attach to process {pid}: {why}");
    let target = Target::examine(pid).map_err(refused)?;
    let destination = options.report.as_deref().map(Destination::open).transpose()?;
    let interrupts = Interrupts::hold();
    let mut backing = Backing::new(options, &Mode::Accelerate, target.entry("exe").as_ref())?.map_err(refused)?;
    let agent = AgentFile::addressed(&backing.session.address()).map_err(refused)?;
    load(&target, &agent).map_err(refused)?;
    let (session, started) = (backing.session.clone(), Instant::now());
    if !session.header().attached.load(Relaxed) {
        return Err(
            refused("the agent was loaded, but could not start a thread or reach its shared memory; start the program with `outboard run`".into()).into()
        );
    }
    backing.serve();
    let say = |message: &str| (!options.quiet).then(|| complain(message));
    say(&format!("attached to process {pid} ({}); Ctrl-C detaches", target.name));
    let mut progress = Progress { header: session.header(), started, shown: None, quiet: options.quiet };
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
    let report = backing.finish(true, started.elapsed(), Vec::new());
    publish(&report, options, destination, (!options.quiet).then_some(&Mode::Accelerate));
    Ok(ExitCode::SUCCESS)
}

/// A helper borrows the thread, so that killing this command cannot leave that thread halfway through a call. It alone
/// keeps root: the worker reads what the process sends, and so runs as the process's user.
fn load(target: &Target, agent: &AgentFile) -> Result<(), String> {
    let mut command = Command::new("/proc/self/exe");
    command.arg0("outboard").args(["inject", &target.pid().to_string()]).arg(&agent.path).process_group(0);
    let helper = command.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn();
    let mut helper = helper.map_err(|why| format!("a helper could not start: {why}"))?;
    let (user, group) = target.owner;
    let changed = if user_id() == 0 && user != 0 { become_user(user, group) } else { Ok(()) };
    if changed.is_ok() {
        let _ = helper.stdin.as_mut().map(|go| go.write_all(b"go"));
    }
    let output = helper.wait_with_output().map_err(|why| why.to_string())?;
    changed.map_err(|why| format!("this command could not become its user: {why}"))?;
    match String::from_utf8_lossy(&output.stdout).trim() {
        _ if output.status.success() => Ok(()),
        "" => Err(format!("a helper failed ({})", output.status)),
        why => Err(why.into()),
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

struct Progress<'a> {
    header: &'a Header,
    started: Instant,
    /// When the last line was due, and how many loops it counted.
    shown: Option<(Instant, usize)>,
    quiet: bool,
}

impl Progress<'_> {
    fn loops(&self) -> usize {
        self.header.counters.iter().filter(|counters| counters.launches.load(Relaxed) > 0).count()
    }

    fn is_due(&self) -> bool {
        let interval = if std::io::stderr().is_terminal() { PROGRESS_ON_TERMINAL } else { PROGRESS_IN_LOG };
        self.shown.is_none_or(|(when, loops)| when.elapsed() > interval || loops != self.loops())
    }

    fn show(&mut self) {
        let (loops, used) =
            (self.loops(), self.header.counters.iter().filter_map(|counters| crate::report::launches(counters, None)));
        self.shown = Some((Instant::now(), loops));
        let (launches, saved) =
            used.fold((0, 0.0), |sum, run| (sum.0 + run.launches, sum.1 + run.replaced_seconds - run.seconds));
        let state = match loops {
            0 => "looking for hot loops".into(),
            1 => format!("1 loop accelerated, {launches} launches, about {saved:.1} s saved"),
            _ => format!("{loops} loops accelerated, {launches} launches, about {saved:.1} s saved"),
        };
        self.clear();
        if !self.quiet {
            let end = if std::io::stderr().is_terminal() { "" } else { "\n" };
            let _ = write!(std::io::stderr(), "outboard: {:.1} s: {state}{end}", self.started.elapsed().as_secs_f64());
        }
    }

    fn clear(&self) {
        if !self.quiet && std::io::stderr().is_terminal() {
            let _ = write!(std::io::stderr(), "\r\x1b[K");
        }
    }
}
