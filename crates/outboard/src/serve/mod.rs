//! `outboard serve`: accepts clients, and gives each a process of its own.

mod lend;

pub use lend::{Lending, Link, lend};

use crate::options::{self, Serving};
use crate::{Failure, complain};
use outboard_mpi::World;
use outboard_transport::{Address, Credential, shm};
use std::net::TcpListener;
use std::os::fd::OwnedFd;
use std::path::{Path, PathBuf};
use std::process::{Child, ExitCode};
use std::time::Duration;

pub fn credential_path(chosen: Option<&Path>) -> Result<PathBuf, String> {
    let usual = || Some(options::config_folder()?.join("credential"));
    chosen
        .map(PathBuf::from)
        .or_else(usual)
        .ok_or_else(|| "there is no config folder: name a file with --credential".into())
}

pub fn read_credential(path: &Path) -> Result<(String, Credential), String> {
    let read =
        || crate::text_file::read_text(path).and_then(|text| Credential::parse(&text).map(|parsed| (text, parsed)));
    read().map_err(|why| format!("the credential {}: {why}", path.display()))
}

pub fn serve(serving: &Serving) -> Result<ExitCode, Failure> {
    options::vectors()?;
    let (terms, address) = (serving.terms.clone(), &serving.listen);
    let cannot_listen = |why: std::io::Error| format!("cannot listen on {address}: {why}");
    match address {
        Address::Tcp(host, port) => {
            let path = credential_path(serving.credential.as_deref())?;
            if Credential::create(&path).map_err(|why| format!("the credential {}: {why}", path.display()))? {
                complain(&format!("created the credential {}; copy it once to each client's machine", path.display()));
            }
            let (credential, listener) =
                (read_credential(&path)?.0, TcpListener::bind((host.as_str(), *port)).map_err(cannot_listen)?);
            complain(&format!("serving on {}", listener.local_addr().map_err(cannot_listen)?));
            accept(serving, &Lending { link: Link::Tcp, terms, fpga: None, credential }, || {
                Ok(listener.accept()?.0.into())
            })
        }
        Address::Shm(name) => {
            let listener = shm::listen(name).map_err(cannot_listen)?;
            complain(&format!("serving on {address}"));
            accept(serving, &Lending { link: Link::Shm, terms, fpga: None, credential: String::new() }, || {
                Ok(listener.accept()?.0.into())
            })
        }
        Address::Mpi => {
            let world = World::join()?;
            if world.rank == 0 {
                return Err("rank 0 must be the client: put `outboard run --server mpi` first on the line"
                    .to_owned()
                    .into());
            }
            let outcome = lend::converse(Box::new(world.stream(0, Duration::MAX)), &terms, None, || ());
            outcome.err().iter().for_each(|why| complain(&format!("rank {}: {why}", world.rank)));
            world.leave(0..0);
            Ok(ExitCode::SUCCESS)
        }
    }
}

fn accept(serving: &Serving, lending: &Lending, next: impl Fn() -> std::io::Result<OwnedFd>) -> ! {
    let mut lenders: Vec<Child> = Vec::new();
    loop {
        let socket = next();
        lenders.retain_mut(|lender| matches!(lender.try_wait(), Ok(None)));
        let outcome = socket.and_then(|socket| match lenders.len() < serving.max_clients.into() {
            true => lending.start(socket, std::process::Stdio::inherit),
            false => Err(std::io::Error::other(format!(
                "{} are being served, and --max-clients allows no more",
                lenders.len()
            ))),
        });
        match outcome {
            Ok(lender) => lenders.push(lender),
            Err(why) => {
                complain(&format!("a client was turned away: {why}"));
                std::thread::sleep(Duration::from_millis(10));
            }
        }
    }
}
