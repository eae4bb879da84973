//! Tries each link to an engine, without leaving this machine.

use crate::check::{Check, Found};
use crate::credentials::{self, CredentialFile};
use crate::engine_process::{EngineProcess, Link};
use crate::options::ClientLimits;
use outboard_planner::Engine;
use outboard_protocol::Stream;
use outboard_transport::{Client, shm, tls};
use rustix::fs::Access;
use std::io;
use std::net::TcpListener;
use std::os::fd::OwnedFd;
use std::os::unix::net::UnixStream;
use std::process::Stdio;
use std::sync::Arc;
use std::time::Duration;

/// A trial takes milliseconds. This only keeps a broken one from hanging.
const TIMEOUT: Duration = Duration::from_secs(10);

#[derive(Debug, thiserror::Error)]
enum Unusable {
    #[error("a trial failed: {0}; use tcp")]
    SharedMemory(io::Error),
    #[error("cannot make a temporary folder: {0}")]
    NoTemporaryFolder(io::Error),
    #[error("a trial on 127.0.0.1 failed: {0} (as root: ip link set lo up)")]
    Loopback(io::Error),
    #[error("no USB serial port is there; plug in the board, or name another port with --link uart:PATH")]
    NoPort,
    #[error("you may not open {0} (on Debian: sudo adduser $USER dialout, then log in again)")]
    PortForbidden(String),
}

/// Serves `socket`, and has `client` open the cores through it.
fn trial(
    socket: OwnedFd,
    process: EngineProcess,
    client: impl FnOnce() -> io::Result<Box<dyn Stream>>,
) -> io::Result<()> {
    let mut child = process.start(socket, Stdio::null)?;
    let opened = client().and_then(|stream| {
        let client = Client::open(stream, Engine::Cpu.name(), Arc::new(|| ()));
        client.map(drop).map_err(io::Error::other)
    });
    let _ = child.kill().and_then(|()| child.wait());
    opened
}

pub fn shm() -> Check {
    let process = EngineProcess::new(Link::Shm, ClientLimits::LOCAL);
    let tried = UnixStream::pair().and_then(|(own, other)| trial(other.into(), process, || shm::connect(own, TIMEOUT)));
    tried.map_err(Unusable::SharedMemory)?;
    Ok(Found::Usable("outboard serve --listen shm".into()))
}

fn loopback(CredentialFile { text, credential }: CredentialFile) -> io::Result<()> {
    let listener = TcpListener::bind("127.0.0.1:0")?;
    let address = listener.local_addr()?;
    // A connection that cannot be made would leave `accept` waiting.
    std::net::TcpStream::connect_timeout(&address, TIMEOUT).and_then(|_| listener.accept())?;
    let client = std::thread::spawn(move || tls::connect("127.0.0.1", address.port(), &credential, TIMEOUT));
    let process = EngineProcess { credential: text, ..EngineProcess::new(Link::Tcp, ClientLimits::LOCAL) };
    trial(listener.accept()?.0.into(), process, || client.join().unwrap_or(Err(io::ErrorKind::Other.into())))
}

pub fn tcp() -> Check {
    let folder = tempfile::tempdir().map_err(Unusable::NoTemporaryFolder)?;
    let own = credentials::path(None).ok().filter(|path| path.exists());
    let path = own.clone().unwrap_or(folder.path().join("credential"));
    credentials::create_if_missing(&path)?;
    loopback(credentials::read(&path)?).map_err(Unusable::Loopback)?;
    Ok(Found::Usable(match own {
        Some(path) => format!("with the credential {}", path.display()),
        None => "there is no credential yet: `outboard serve` creates one, which clients need a copy of".into(),
    }))
}

pub fn mpi() -> Check {
    outboard_mpi::find()?;
    Ok(Found::Usable("Open MPI loads".into()))
}

/// No port is opened, since that resets some boards.
pub fn uart() -> Check {
    let names =
        std::fs::read_dir("/dev").into_iter().flatten().flatten().filter_map(|own| own.file_name().into_string().ok());
    let mut ports: Vec<String> = names
        .filter(|name| name.starts_with("ttyUSB") || name.starts_with("ttyACM"))
        .map(|name| format!("/dev/{name}"))
        .collect();
    ports.sort();
    let (open, closed): (Vec<String>, Vec<String>) =
        ports.into_iter().partition(|port| rustix::fs::access(port, Access::READ_OK | Access::WRITE_OK).is_ok());
    match (open.is_empty(), closed.first()) {
        (false, _) => Ok(Found::Usable(format!("--link uart:PATH may name {}", open.join(" or ")))),
        (true, Some(port)) => Err(Unusable::PortForbidden(port.clone()).into()),
        (true, None) => Err(Unusable::NoPort.into()),
    }
}
