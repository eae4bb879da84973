//! The process that lends one engine to one client. It keeps OpenCL apart from LLVM, and clients apart from each other.

use crate::cache::Cache;
use crate::engines::FpgaTerms;
use crate::options::{self, Terms};
use crate::worker::STACK_BYTES;
use crate::{Failure, complain};
use outboard_engine_api::{Device, Seconded};
use outboard_engine_cpu::{Cpu, Host};
use outboard_engine_gpu::Gpu;
use outboard_protocol::Stream;
use outboard_transport::{Credential, Limits, shm, tls};
use serde::{Deserialize, Serialize};
use std::io;
use std::os::fd::{AsFd, OwnedFd};
use std::os::unix::process::{CommandExt, parent_id};
use std::process::{Child, Command, ExitCode, Stdio};
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::time::Duration;

/// From connecting to naming an engine.
const GREETING_TIME: Duration = Duration::from_secs(5);
/// A client that is silent for so long loses its connection, and makes a new one when it needs it.
const IDLE_TIME: Duration = Duration::from_secs(3600);
/// Unlike an argument, a variable is hidden from other users.
const CREDENTIAL: &str = "OUTBOARD_LENT_CREDENTIAL";

#[derive(Clone, Copy, Serialize, Deserialize)]
pub enum Link {
    Tcp,
    Shm,
}

#[derive(Serialize, Deserialize)]
pub struct Lending {
    pub link: Link,
    pub terms: Terms,
    /// Only for this machine's own programs, since it may hold Verilog.
    pub fpga: Option<FpgaTerms>,
    #[serde(skip)]
    pub credential: String,
}

impl Lending {
    /// The process ends with its connection, or with this one.
    pub fn start(&self, socket: OwnedFd, output: fn() -> Stdio) -> io::Result<Child> {
        let mut command = Command::new("/proc/self/exe");
        command.arg0("outboard").arg("lend").arg(serde_json::to_string(&(std::process::id(), self))?);
        command.env(CREDENTIAL, &self.credential).env_remove("LD_PRELOAD");
        command.stdin(socket).stdout(output()).stderr(output()).spawn()
    }
}

fn abort(why: &str) -> ! {
    complain(&format!("a client was dropped: {why}"));
    outboard_os::process::exit_at_once(1)
}

pub fn lend(settings: &str) -> Result<ExitCode, Failure> {
    static HAS_GREETED: AtomicBool = AtomicBool::new(false);
    let (parent, Lending { link, terms, fpga, .. }): (u32, _) =
        serde_json::from_str(settings).map_err(|_| "this is started by `outboard serve` only".to_owned())?;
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
        converse(stream, &terms, fpga.as_ref(), || HAS_GREETED.store(true, Relaxed))
    };
    (parent_id() == parent).then(serve).transpose().unwrap_or_else(|why| abort(&why.to_string()));
    outboard_os::process::exit_at_once(0)
}

pub fn converse(stream: Box<dyn Stream>, terms: &Terms, fpga: Option<&FpgaTerms>, greeted: fn()) -> io::Result<()> {
    let (limits, max_bytes) =
        (Limits { compile: terms.max_compile_time, run: terms.max_run_time }, terms.max_memory << 20);
    let cores = || -> Result<Box<dyn Device>, String> {
        let host = Host::new(options::vectors().map_err(|failure| failure.message)?, options::threads(terms.threads));
        Ok(Box::new(Cpu::new(host, max_bytes, Cache::open().ok().map(|cache| Box::new(cache) as _))))
    };
    let open = |engine: &str| -> Result<Box<dyn Device>, String> {
        greeted();
        if let Some(fpga) = fpga.filter(|_| engine == "fpga") {
            return Ok(Box::new(Seconded::new(fpga.open(max_bytes)?, cores()?)));
        }
        match engine {
            "cpu" => cores(),
            "gpu" => Ok(Box::new(Gpu::open(max_bytes)?)),
            other => {
                Err(format!("the server has no engine `{:.40}`; it has cpu and gpu", other.escape_debug().to_string()))
            }
        }
    };
    std::thread::scope(|scope| {
        let thread = std::thread::Builder::new().stack_size(STACK_BYTES);
        let outcome = thread.spawn_scoped(scope, || outboard_transport::serve(stream, limits, open, abort))?.join();
        outcome.unwrap_or_else(|_| Err(io::Error::other("Outboard failed on a request, which is a bug")))
    })
}
