//! Makes connections to engines.

use crate::credentials;
use crate::engine_process::{EngineProcess, Link};
use crate::error::Error;
use crate::fpga::FpgaSettings;
use crate::options::{ClientLimits, EngineOptions};
use outboard_mpi::World;
use outboard_planner::{Engine, Host};
use outboard_transport::{self as transport, Address, Client, Connection, Credential, OnHeartbeat, Split, shm, tls};
use outboard_user_io::environment::link_timeout;
use std::os::unix::net::UnixStream;
use std::process::{Child, Stdio};
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Arc, Mutex};
use std::time::Duration;

enum Server {
    Tcp {
        host: String,
        port: u16,
        credential: Credential,
    },
    Shm {
        name: String,
    },
    /// The streams to the ranks cannot be made anew.
    Mpi {
        world: &'static World,
        is_taken: AtomicBool,
    },
}

pub struct Connector {
    address: Option<Address>,
    server: Option<Server>,
    /// How long an engine may be silent.
    pub timeout: Duration,
    fpga: Option<FpgaSettings>,
    /// The processes that have this machine's engines, by engine.
    processes: [Mutex<Option<Child>>; Engine::COUNT],
}

impl Server {
    fn new(address: &Address, options: &EngineOptions) -> Result<Server, Error> {
        match address {
            Address::Tcp(host, port) => {
                let path = credentials::path(options.credential.as_deref())?;
                if !path.exists() {
                    return Err(Error::NoCredential(path));
                }
                Ok(Server::Tcp { host: host.clone(), port: *port, credential: credentials::read(&path)?.credential })
            }
            Address::Shm(name) => Ok(Server::Shm { name: name.clone() }),
            Address::Mpi => match World::join()? {
                world if world.rank == 0 && world.ranks > 1 => Ok(Server::Mpi { world, is_taken: false.into() }),
                _ => Err(Error::ClientIsNotFirstRank),
            },
        }
    }
}

fn refusal(why: Error) -> transport::Error {
    transport::Error::Refused(outboard_engine_api::Error::engine(why))
}

impl Connector {
    /// For this machine's engines only.
    pub fn local(fpga: Option<FpgaSettings>) -> Result<Connector, Error> {
        Ok(Connector { address: None, server: None, timeout: link_timeout()?, fpga, processes: Default::default() })
    }

    pub fn new(options: &EngineOptions, fpga: Option<FpgaSettings>) -> Result<Connector, Error> {
        let server = options.server.as_ref().map(|address| Server::new(address, options)).transpose()?;
        Ok(Connector { address: options.server.clone(), server, ..Connector::local(fpga)? })
    }

    /// Whether only one of the server's engines can be used.
    pub fn takes_one_connection(&self) -> bool {
        matches!(self.server, Some(Server::Mpi { .. }))
    }

    /// What messages call the engine.
    pub fn title(&self, engine: Engine) -> String {
        let row = engine.description();
        match self.address.as_ref().filter(|_| row.host == Host::Server) {
            Some(address) => format!("{} at {address}", row.title),
            None => row.title.into(),
        }
    }

    /// `on_heartbeat` is called whenever the engine gives a sign of life.
    pub fn connect(
        &self,
        engine: Engine,
        on_heartbeat: Option<OnHeartbeat>,
    ) -> Result<Box<dyn Connection>, transport::Error> {
        let on_heartbeat = on_heartbeat.unwrap_or_else(|| Arc::new(|| ()));
        let open = |stream| Client::open(stream, engine.local_twin().name(), on_heartbeat.clone());
        let stream = match &self.server {
            _ if engine.description().host != Host::Server => shm::connect(self.start_process(engine)?, self.timeout)?,
            None => return Err(refusal(Error::NoServer)),
            Some(Server::Tcp { host, port, credential }) => tls::connect(host, *port, credential, self.timeout)?,
            Some(Server::Shm { name }) => shm::connect(shm::reach(name)?, self.timeout)?,
            Some(Server::Mpi { is_taken, .. }) if is_taken.swap(true, Relaxed) => {
                return Err(refusal(Error::RanksAreTaken));
            }
            Some(Server::Mpi { world, .. }) if world.ranks == 2 => Box::new(world.stream(1, self.timeout)),
            Some(Server::Mpi { world, .. }) => {
                let clients = (1..world.ranks).map(|rank| open(Box::new(world.stream(rank, self.timeout))));
                return Ok(Box::new(Split::new(clients.collect::<Result<_, _>>()?)?));
            }
        };
        Ok(Box::new(open(stream)?))
    }

    fn start_process(&self, engine: Engine) -> std::io::Result<UnixStream> {
        let (own, other) = UnixStream::pair()?;
        let process = EngineProcess { fpga: self.fpga.clone(), ..EngineProcess::new(Link::Shm, ClientLimits::LOCAL) };
        self.replace_process(engine, Some(process.start(other.into(), Stdio::null)?));
        Ok(own)
    }

    fn replace_process(&self, engine: Engine, new: Option<Child>) {
        let slot = self.processes[engine as usize].lock().ok();
        if let Some(mut old) = slot.and_then(|mut slot| std::mem::replace(&mut *slot, new)) {
            let _ = old.kill().and_then(|()| old.wait());
        }
    }

    /// Ends this machine's engines, and lets the MPI ranks go.
    pub fn disconnect(&self) {
        Engine::offloaded().for_each(|engine| self.replace_process(engine, None));
        if let Some(Server::Mpi { world, .. }) = &self.server {
            world.leave(1..world.ranks);
        }
    }
}
