//! Passes the agents' requests on to one engine. Whatever goes wrong, it closes the channel, and the agent runs its call
//! itself.

use crate::connector::Connector;
use crate::measure::{self, Wanted};
use outboard_planner::{Engine, Rates};
use outboard_protocol::{Reply, Request, receive, send};
use outboard_report::EngineLog;
use outboard_shared_memory::channel::{Channel, Claim, State};
use outboard_shared_memory::pipe::{End, Side};
use outboard_transport::{Connection, Error, OnHeartbeat};
use std::io::{self, BufRead, ErrorKind, Read, Write};
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, Mutex, MutexGuard, OnceLock, PoisonError};
use std::time::Duration;

/// The pause before connecting again doubles from the first to the longest: a restarted server is soon found, and a
/// dead one costs little.
const FIRST_PAUSE: Duration = Duration::from_millis(500);
const LONGEST_PAUSE: Duration = Duration::from_secs(60);

#[derive(Clone)]
pub struct SharedLog(Arc<Mutex<EngineLog>>);

impl SharedLog {
    pub fn get(&self) -> MutexGuard<'_, EngineLog> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

pub struct Relay {
    pub engine: Engine,
    pub log: SharedLog,
    /// Whether the agent may choose the engine by itself.
    pub is_candidate: bool,
    connector: Arc<Connector>,
    uses_cache: bool,
    channel: Arc<OnceLock<&'static Channel>>,
    connection: Option<Box<dyn Connection>>,
    rates: Option<Rates>,
}

/// The agent may have left, which is no fault of the engine's. Its results are then read and thrown away.
struct Forgiving<'a, T> {
    agent: &'a mut T,
    has_left: bool,
}

impl<T: Write> Write for Forgiving<'_, T> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.has_left = self.has_left || self.agent.write_all(bytes).is_err();
        Ok(bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        if self.has_left { Err(ErrorKind::BrokenPipe.into()) } else { self.agent.flush() }
    }
}

/// Zeros stand in for what it did not send.
impl<T: BufRead> BufRead for Forgiving<'_, T> {
    fn fill_buf(&mut self) -> io::Result<&[u8]> {
        self.has_left = self.has_left || self.agent.fill_buf().is_err();
        if self.has_left { Ok(&[0; 4096]) } else { self.agent.fill_buf() }
    }

    fn consume(&mut self, len: usize) {
        self.agent.consume(if self.has_left { 0 } else { len });
    }
}

impl<T: BufRead> Read for Forgiving<'_, T> {
    fn read(&mut self, into: &mut [u8]) -> io::Result<usize> {
        let len = self.fill_buf()?.read(into)?;
        self.consume(len);
        Ok(len)
    }
}

fn dead_owner(channel: &Channel) -> Option<u32> {
    let lives = |pid: &u32| {
        procfs::process::Process::new(*pid as i32)
            .and_then(|process| process.stat())
            .is_ok_and(|stat| stat.state != 'Z')
    };
    channel.owner().filter(|pid| !lives(pid))
}

/// Waits until no agent uses the closed channel.
fn seize(channel: &Channel) -> Claim<'_> {
    loop {
        match channel.claim().or_else(|| channel.take_from(dead_owner(channel)?)) {
            Some(claim) => return claim,
            None => std::thread::sleep(Duration::from_millis(2)),
        }
    }
}

impl Relay {
    pub fn new(connector: Arc<Connector>, log: EngineLog, is_candidate: bool, uses_cache: bool) -> Relay {
        Relay {
            engine: log.engine,
            log: SharedLog(Arc::new(Mutex::new(log))),
            is_candidate,
            connector,
            uses_cache,
            channel: Arc::default(),
            connection: None,
            rates: None,
        }
    }

    pub fn connect(&mut self) -> Result<(), Error> {
        if self.connection.is_none() {
            let channel = self.channel.clone();
            let on_heartbeat: OnHeartbeat =
                Arc::new(move || channel.get().iter().for_each(|channel| _ = channel.pulse.fetch_add(1, Relaxed)));
            let connection = self.connection.insert(self.connector.connect(self.engine, Some(on_heartbeat))?);
            self.log.get().about = Some(connection.about().clone());
        }
        Ok(())
    }

    pub fn run(mut self, channel: &'static Channel) {
        let _ = self.channel.set(channel);
        if self.connection.is_none() {
            channel.sleep_until_wanted();
        }
        channel.set_state(State::Preparing);
        let mut pause = FIRST_PAUSE;
        loop {
            let outcome = self.connect().and_then(|()| self.measure(channel)).and_then(|()| self.carry(channel));
            channel.set_state(if outcome.is_ok() { State::Preparing } else { State::Down });
            if let Err(why) = &outcome {
                self.log.get().problem.get_or_insert(why.to_string());
            }
            channel.pipes.close();
            let _claim = seize(channel);
            channel.pipes.reopen();
            if outcome.is_err() {
                // An engine that has never answered a connection with yes is not there.
                if self.connection.take().is_none() && matches!(outcome, Err(Error::Refused(_))) {
                    return;
                }
                channel.forget_kernels();
                self.log.get().refusals.keys().for_each(|key| channel.note_kernel(*key, None));
                std::thread::sleep(pause);
                pause = LONGEST_PAUSE.min(2 * pause);
            }
        }
    }

    fn measure(&mut self, channel: &Channel) -> Result<(), Error> {
        let Some(engine) = self.connection.as_deref_mut() else { return Ok(()) };
        let (about, figures) = (engine.about().clone(), &channel.figures);
        let wanted = Wanted { link: true, computing: self.is_candidate && !about.simulated, is_strict: true };
        let rates = match self.rates {
            Some(known) => known,
            None => measure::rates(engine, &self.connector.title(self.engine), wanted, self.uses_cache)?,
        };
        self.rates = Some(rates);
        figures.memory_bytes.store(about.memory_bytes, Relaxed);
        figures.is_simulated.store(about.simulated, Relaxed);
        figures.has_float_modes.store(about.has_float_modes, Relaxed);
        figures.latency_nanos.store(rates.latency_nanos, Relaxed);
        figures.nanos_per_mebibyte.store(rates.nanos_per_mebibyte, Relaxed);
        figures.nanos_per_work.store(rates.nanos_per_work, Relaxed);
        Ok(())
    }

    /// Ends without an error when an agent gives up or dies.
    fn carry(&mut self, channel: &Channel) -> Result<(), Error> {
        let Some(engine) = self.connection.as_deref_mut() else { return Ok(()) };
        let go_on = |_| dead_owner(channel).map_or(Ok(()), |_| Err(ErrorKind::BrokenPipe.into()));
        let mut link = End::new(&channel.pipes, Side::Server, go_on);
        channel.set_state(State::Ready);
        let refuse = |key: u64, reason: &outboard_engine_api::Error| {
            self.log.get().refusals.insert(key, reason.to_string());
            channel.note_kernel(key, None);
        };
        loop {
            match receive(&mut link) {
                Ok(Request::Define(definition)) => {
                    match engine.define(&definition) {
                        Ok(granule) => channel.note_kernel(definition.key, Some(granule)),
                        Err(Error::Refused(reason)) => refuse(definition.key, &reason),
                        Err(broken) => return Err(broken),
                    }
                    channel.set_state(State::Ready);
                }
                Ok(Request::Call(call)) => {
                    let mut agent = Forgiving { agent: &mut link, has_left: false };
                    let done = engine.start(&call, &mut agent).inspect_err(|error| {
                        if let (Error::Refused(reason), Some(launch)) = (error, &call.launch) {
                            refuse(launch.key, reason);
                        }
                    })?;
                    send(&mut agent, &Reply::Done(done))?;
                    engine.finish(&call, &mut agent)?;
                    if agent.flush().is_err() {
                        return Ok(());
                    }
                }
                Ok(Request::Open(_)) | Err(_) => return Ok(()),
            }
        }
    }
}
