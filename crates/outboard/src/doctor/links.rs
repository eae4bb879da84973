//! Tries each link to an engine, without leaving this machine.

use super::{Check, Found};
use crate::engines::OWN_TERMS;
use crate::serve::{Lending, Link, credential_path, read_credential};
use outboard_protocol::Stream;
use outboard_transport::{Client, Credential, shm, tls};
use rustix::fs::Access;
use std::io;
use std::net::TcpListener;
use std::os::fd::OwnedFd;
use std::os::unix::net::UnixStream;
use std::process::Stdio;
use std::sync::Arc;
use std::time::Duration;

const PATIENCE: Duration = Duration::from_secs(10);
const NO_PORT: &str = "no USB serial port is there; plug in the board, or name another port with --link uart:PATH";

/// Serves `socket`, and has `client` open the cores through it.
fn trial(
    socket: OwnedFd,
    (link, credential): (Link, String),
    client: impl FnOnce() -> io::Result<Box<dyn Stream>>,
) -> io::Result<()> {
    let mut lender = Lending { link, terms: OWN_TERMS, fpga: None, credential }.start(socket, Stdio::null)?;
    let opened = client().and_then(|stream| {
        Client::open(stream, "cpu", Arc::new(|| ())).map(drop).map_err(|why| io::Error::other(why.to_string()))
    });
    let _ = lender.kill().and_then(|()| lender.wait());
    opened
}

pub fn shm() -> Check {
    let tried = UnixStream::pair()
        .and_then(|(own, other)| trial(other.into(), (Link::Shm, String::new()), || shm::connect(own, PATIENCE)));
    tried.map_err(|why| format!("a trial failed: {why}; use tcp"))?;
    Ok(Found::Usable("outboard serve --listen shm".into()))
}

fn loopback(text: String, credential: Credential) -> io::Result<()> {
    let listener = TcpListener::bind("127.0.0.1:0")?;
    let address = listener.local_addr()?;
    // A connection that cannot be made would leave `accept` waiting.
    std::net::TcpStream::connect_timeout(&address, PATIENCE).and_then(|_| listener.accept())?;
    let client = std::thread::spawn(move || tls::connect("127.0.0.1", address.port(), &credential, PATIENCE));
    trial(listener.accept()?.0.into(), (Link::Tcp, text), || client.join().unwrap_or(Err(io::ErrorKind::Other.into())))
}

pub fn tcp() -> Check {
    let folder = tempfile::tempdir().map_err(|why| format!("cannot make a temporary folder: {why}"))?;
    let own = credential_path(None).ok().filter(|path| path.exists());
    let path = own.clone().unwrap_or(folder.path().join("credential"));
    let (text, credential) = Credential::create(&path).and_then(|_| read_credential(&path))?;
    loopback(text, credential)
        .map_err(|why| format!("a trial on 127.0.0.1 failed: {why} (as root: ip link set lo up)"))?;
    Ok(Found::Usable(match own {
        Some(path) => format!("with the credential {}", path.display()),
        None => "there is no credential yet: `outboard serve` creates one, which clients need a copy of".into(),
    }))
}

pub fn mpi() -> Check {
    outboard_mpi::find().map(|()| Found::Usable("Open MPI loads".into()))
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
        (true, Some(port)) => {
            Err(format!("you may not open {port} (on Debian: sudo adduser $USER dialout, then log in again)"))
        }
        (true, None) => Err(NO_PORT.into()),
    }
}
