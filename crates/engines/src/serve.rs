//! `outboard serve`: accepts clients, and gives each a process of its own.

use crate::engine_process::{EngineProcess, Link, converse};
use crate::error::Error;
use crate::options::ServeOptions;
use crate::{credentials, drivers};
use outboard_mpi::World;
use outboard_transport::{Address, shm};
use outboard_user_io::complain;
use std::io;
use std::net::TcpListener;
use std::os::fd::OwnedFd;
use std::process::{Child, Stdio};
use std::time::Duration;

/// Keeps a failure that repeats, such as too many open files, from taking a whole core.
const PAUSE_AFTER_FAILURE: Duration = Duration::from_millis(10);

/// Returns only as an MPI rank, when the client has left.
pub fn serve(options: &ServeOptions) -> Result<(), Error> {
    drivers::widest_vectors()?;
    let address = &options.listen;
    let cannot_listen = |source| Error::CannotListen { address: address.clone(), source };
    match address {
        Address::Tcp(host, port) => {
            let path = credentials::path(options.credential.as_deref())?;
            if credentials::create_if_missing(&path)? {
                complain(format!("created the credential {}; copy it once to each client's machine", path.display()));
            }
            let credential = credentials::read(&path)?.text;
            let listener = TcpListener::bind((host.as_str(), *port)).map_err(cannot_listen)?;
            complain(format!("serving on {}", listener.local_addr().map_err(cannot_listen)?));
            let process = EngineProcess { credential, ..EngineProcess::new(Link::Tcp, options.limits.clone()) };
            accept(options, &process, || Ok(listener.accept()?.0.into()))
        }
        Address::Shm(name) => {
            let listener = shm::listen(name).map_err(cannot_listen)?;
            complain(format!("serving on {address}"));
            accept(options, &EngineProcess::new(Link::Shm, options.limits.clone()), || Ok(listener.accept()?.0.into()))
        }
        Address::Mpi => {
            let world = World::join()?;
            if world.rank == 0 {
                return Err(Error::ServerIsFirstRank);
            }
            if let Err(why) = converse(Box::new(world.stream(0, Duration::MAX)), &options.limits, None, || ()) {
                complain(format!("rank {}: {why}", world.rank));
            }
            world.leave(0..0);
            Ok(())
        }
    }
}

fn accept(options: &ServeOptions, process: &EngineProcess, next: impl Fn() -> io::Result<OwnedFd>) -> ! {
    let mut children: Vec<Child> = Vec::new();
    loop {
        let socket = next();
        children.retain_mut(|child| matches!(child.try_wait(), Ok(None)));
        let outcome = socket.and_then(|socket| match children.len() < options.max_clients.into() {
            true => process.start(socket, Stdio::inherit),
            false => Err(io::Error::other(Error::TooManyClients(children.len()))),
        });
        match outcome {
            Ok(child) => children.push(child),
            Err(why) => {
                complain(format!("a client was turned away: {why}"));
                std::thread::sleep(PAUSE_AFTER_FAILURE);
            }
        }
    }
}
