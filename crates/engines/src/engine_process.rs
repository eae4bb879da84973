//! The process that runs one engine for one client. It keeps OpenCL apart from LLVM, and clients apart from each other.

use crate::drivers::{self, DriverSettings};
use crate::error::Error;
use crate::fpga::FpgaSettings;
use crate::options::ClientLimits;
use outboard_protocol::Stream;
use outboard_transport::{Credential, Limits, shm, tls};
use outboard_user_io::complain;
use serde::{Deserialize, Serialize};
use std::convert::Infallible;
use std::io;
use std::os::fd::{AsFd, OwnedFd};
use std::os::unix::process::{CommandExt, parent_id};
use std::process::{Child, Command, Stdio};
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::time::Duration;

/// Parsing and compiling recurse on a kernel's nesting. Pages that are not touched cost nothing.
pub const STACK_BYTES: usize = 256 << 20;

/// From connecting to naming an engine.
const GREETING_TIME: Duration = Duration::from_secs(5);
/// A client that is silent for so long loses its connection, and makes a new one when it needs it.
const IDLE_TIME: Duration = Duration::from_secs(3600);
/// Unlike an argument, a variable is hidden from other users.
const CREDENTIAL: &str = "OUTBOARD_ENGINE_CREDENTIAL";

#[derive(Clone, Copy, Serialize, Deserialize)]
pub enum Link {
    Tcp,
    Shm,
}

#[derive(Serialize, Deserialize)]
pub struct EngineProcess {
    pub parent: u32,
    pub link: Link,
    pub limits: ClientLimits,
    pub fpga: Option<FpgaSettings>,
    #[serde(skip)]
    pub credential: String,
}

impl EngineProcess {
    pub fn new(link: Link, limits: ClientLimits) -> EngineProcess {
        EngineProcess { parent: std::process::id(), link, limits, fpga: None, credential: String::new() }
    }

    /// The process ends with its connection, or with this one.
    pub fn start(&self, socket: OwnedFd, output: fn() -> Stdio) -> io::Result<Child> {
        let mut command = Command::new("/proc/self/exe");
        command.arg0("outboard").arg("engine").arg(serde_json::to_string(self)?);
        command.env(CREDENTIAL, &self.credential).env_remove("LD_PRELOAD");
        command.stdin(socket).stdout(output()).stderr(output()).spawn()
    }
}

fn abort(why: &str) -> ! {
    complain(format!("a client was dropped: {why}"));
    outboard_os::process::exit_at_once(1)
}

/// The process's `main`. Its standard input is the client's socket.
pub fn engine_process(settings: &str) -> Result<Infallible, Error> {
    static HAS_GREETED: AtomicBool = AtomicBool::new(false);
    let EngineProcess { parent, link, limits, fpga, .. } =
        serde_json::from_str(settings).map_err(|_| Error::StartedByHand)?;
    outboard_os::process::end_with_parent();
    let credential = std::env::var(CREDENTIAL).unwrap_or_default();
    std::thread::spawn(move || {
        std::thread::sleep(GREETING_TIME);
        (!HAS_GREETED.load(Relaxed))
            .then(|| abort(&format!("it named no engine within {} s", GREETING_TIME.as_secs())));
    });
    let serve = || {
        let socket = io::stdin().as_fd().try_clone_to_owned()?;
        let stream = match link {
            Link::Tcp => {
                tls::accept(socket.into(), &Credential::parse(&credential).map_err(io::Error::other)?, IDLE_TIME)?
            }
            Link::Shm => shm::accept(socket.into(), IDLE_TIME)?,
        };
        converse(stream, &limits, fpga.as_ref(), || HAS_GREETED.store(true, Relaxed))
    };
    (parent_id() == parent).then(serve).transpose().unwrap_or_else(|why| abort(&why.to_string()));
    outboard_os::process::exit_at_once(0)
}

/// Serves one client. `greeted` is called once it has named an engine.
pub fn converse(
    stream: Box<dyn Stream>,
    allowed: &ClientLimits,
    fpga: Option<&FpgaSettings>,
    greeted: fn(),
) -> io::Result<()> {
    let limits = Limits { compile: allowed.max_compile_time, run: allowed.max_run_time };
    let settings =
        DriverSettings { threads: allowed.threads, memory_bytes: allowed.max_memory << 20, uses_cache: true, fpga };
    let open = |name: &str| {
        greeted();
        drivers::open_by_name(name, &settings)
    };
    std::thread::scope(|scope| {
        let thread = std::thread::Builder::new().stack_size(STACK_BYTES);
        let outcome = thread.spawn_scoped(scope, || outboard_transport::serve(stream, limits, open, abort))?.join();
        outcome.unwrap_or_else(|_| Err(io::Error::other("Outboard failed on a request, which is a bug")))
    })
}
