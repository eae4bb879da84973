//! Makes connections to engines.

use super::FpgaTerms;
use crate::options::{self, Options, Terms};
use crate::serve::{Lending, Link, credential_path, read_credential};
use outboard_mpi::World;
use outboard_planner::Engine;
use outboard_transport::{Address, Client, Connection, Credential, Error, Pulse, Split, shm, tls};
use std::os::unix::net::UnixStream;
use std::process::{Child, Stdio};
use std::sync::Mutex;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::time::Duration;

const NO_SERVER: &str = "the flow places work on a server: name it with --server";
/// An engine on this machine has only the limits that keep a fault from lasting.
pub const OWN_TERMS: Terms = Terms {
    threads: None,
    max_memory: 1 << 24,
    max_compile_time: Duration::from_secs(600),
    max_run_time: Duration::from_secs(600),
};

enum Server {
    Tcp(String, u16, Credential),
    Shm(String),
    /// With whether its streams are taken. They cannot be made anew.
    Mpi(&'static World, AtomicBool),
}

pub struct Reach {
    server: Option<(Address, Server)>,
    pub patience: Duration,
    fpga: Option<FpgaTerms>,
    /// The processes that have this machine's engines, by venue.
    lenders: [Mutex<Option<Child>>; Engine::COUNT],
}

impl Reach {
    pub fn local() -> Result<Reach, String> {
        Ok(Reach { server: None, patience: options::link_timeout()?, fpga: None, lenders: Default::default() })
    }

    pub fn with_fpga(self, fpga: Option<FpgaTerms>) -> Reach {
        Reach { fpga, ..self }
    }

    pub fn new(options: &Options) -> Result<Reach, String> {
        let Some(address) = &options.server else { return Reach::local() };
        let server =
            match address {
                Address::Tcp(host, port) => {
                    let path = credential_path(options.credential.as_deref())?;
                    if !path.exists() {
                        return Err(format!(
                            "there is no credential: copy the file that `outboard serve` created to {}",
                            path.display()
                        ));
                    }
                    Server::Tcp(host.clone(), *port, read_credential(&path)?.1)
                }
                Address::Shm(name) => Server::Shm(name.clone()),
                Address::Mpi => match World::join()? {
                    world if world.rank == 0 && world.ranks > 1 => Server::Mpi(world, false.into()),
                    _ => return Err(
                        "write `mpirun -n 1 outboard run --server mpi -- PROGRAM : -n N outboard serve --listen mpi`"
                            .into(),
                    ),
                },
            };
        Ok(Reach { server: Some((address.clone(), server)), ..Reach::local()? })
    }

    pub fn is_mpi(&self) -> bool {
        matches!(self.server, Some((Address::Mpi, _)))
    }

    pub fn name(&self, venue: Engine) -> String {
        let row = venue.description();
        match self.server.as_ref().filter(|_| row.host == outboard_planner::Host::Server) {
            Some((address, _)) => format!("{} at {address}", row.title),
            None => row.title.into(),
        }
    }

    pub fn connect(&self, venue: Engine, pulse: &Pulse) -> Result<Box<dyn Connection>, Error> {
        let open = |stream| Client::open(stream, venue.local_twin().name(), pulse.clone());
        let stream = match self.server.as_ref().map(|server| &server.1) {
            _ if venue.description().host != outboard_planner::Host::Server => {
                let (own, other) = UnixStream::pair()?;
                let lending =
                    Lending { link: Link::Shm, terms: OWN_TERMS, fpga: self.fpga.clone(), credential: String::new() };
                self.replace_lender(venue, Some(lending.start(other.into(), Stdio::null)?));
                shm::connect(own, self.patience)?
            }
            None => return Err(Error::Refused(NO_SERVER.into())),
            Some(Server::Tcp(host, port, credential)) => tls::connect(host, *port, credential, self.patience)?,
            Some(Server::Shm(name)) => shm::connect(shm::reach(name)?, self.patience)?,
            Some(Server::Mpi(_, is_taken)) if is_taken.swap(true, Relaxed) => {
                return Err(Error::Refused("MPI ranks take one connection, for one engine".into()));
            }
            Some(Server::Mpi(world, _)) if world.ranks == 2 => Box::new(world.stream(1, self.patience)),
            Some(Server::Mpi(world, _)) => {
                let clients = (1..world.ranks).map(|rank| open(Box::new(world.stream(rank, self.patience))));
                return Ok(Box::new(Split::new(clients.collect::<Result<_, _>>()?)?));
            }
        };
        Ok(Box::new(open(stream)?))
    }

    fn replace_lender(&self, venue: Engine, new: Option<Child>) {
        if let Some(mut old) =
            self.lenders[venue as usize].lock().ok().and_then(|mut lender| std::mem::replace(&mut *lender, new))
        {
            let _ = old.kill().and_then(|()| old.wait());
        }
    }

    pub fn leave(&self) {
        Engine::offloaded().for_each(|venue| self.replace_lender(venue, None));
        if let Some((_, Server::Mpi(world, _))) = &self.server {
            world.leave(1..world.ranks);
        }
    }
}
