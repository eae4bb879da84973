//! The answering side of a connection. It is meant to have a process to itself, which it ends when time runs out.

use outboard_dump::dump;
use outboard_engine_api::{Device, SafeKernel, check_transfer};
use outboard_protocol::{
    Call, Definition, LaunchOutcome, Reply, Request, Stream, StridedRange, check_greeting, greet, receive, send,
};
use std::error::Error;
use std::io::{self, ErrorKind};
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

/// How often a busy server shows that it lives. A judgement: far below any sensible timeout of a link.
const HEARTBEAT: Duration = Duration::from_millis(100);
/// It bounds the memory that one client's kernels take. A judgement of what no program or network needs.
const MAX_KERNELS: usize = 2048;

/// What a server refuses before its engine is asked.
#[derive(Debug, thiserror::Error)]
enum Refusal {
    #[error("the first request must open an engine")]
    NotOpen,
    #[error("an engine is open already")]
    AlreadyOpen,
    #[error("a connection may define {MAX_KERNELS} kernels")]
    TooManyKernels,
    #[error(
        "{} MiB is over the server's memory limit of {} MiB; `serve --max-memory` raises it",
        wanted_bytes >> 20,
        limit_bytes >> 20
    )]
    TooMuchMemory { wanted_bytes: u64, limit_bytes: u64 },
    #[error("a transfer is larger than the reserved memory")]
    TransferTooLarge,
    #[error(
        "{} took longer than the server's limit of {} s; see `outboard serve --help`",
        activity.name(),
        limit.as_secs_f64()
    )]
    TookTooLong { activity: Activity, limit: Duration },
}

impl From<Refusal> for io::Error {
    fn from(refusal: Refusal) -> io::Error {
        io::Error::other(refusal)
    }
}

#[derive(Clone, Copy, Debug)]
enum Activity {
    Opening,
    Compiling,
    Launching,
}

impl Activity {
    fn name(self) -> &'static str {
        match self {
            Activity::Opening => "opening the engine",
            Activity::Compiling => "compiling",
            Activity::Launching => "a launch",
        }
    }
}

#[derive(Clone, Copy, Debug)]
pub struct Limits {
    pub compile: Duration,
    /// For one launch.
    pub run: Duration,
}

/// What the device is busy with.
struct Work {
    activity: Activity,
    started: Instant,
    limit: Duration,
}

struct Shared {
    stream: Box<dyn Stream>,
    work: Option<Work>,
}

struct Connection {
    shared: Mutex<Shared>,
    limits: Limits,
}

/// Serves until the client leaves or is refused. `open` gives the engine of a name. `abort` must end the process.
pub fn serve<E: Into<Box<dyn Error + Send + Sync>>>(
    stream: Box<dyn Stream>,
    limits: Limits,
    open: impl FnOnce(&str) -> Result<Box<dyn Device>, E>,
    abort: fn(&str) -> !,
) -> io::Result<()> {
    let connection = Connection { shared: Mutex::new(Shared { stream, work: None }), limits };
    let (alive, ended) = std::sync::mpsc::channel::<()>();
    std::thread::scope(|scope| {
        let connection = &connection;
        scope.spawn(move || {
            while ended.recv_timeout(HEARTBEAT) == Err(std::sync::mpsc::RecvTimeoutError::Timeout) {
                connection.watch().unwrap_or_else(|why| abort(&why.to_string()));
            }
        });
        // The watching thread ends when this is dropped.
        let _alive = alive;
        let outcome = connection.converse(|name| open(name).map_err(io::Error::other));
        if let Err(why) = &outcome
            && matches!(why.kind(), ErrorKind::InvalidData | ErrorKind::Other)
        {
            let _ = connection.lock().answer(&Reply::Refused(why.to_string()));
        }
        outcome
    })
}

impl Shared {
    fn answer(&mut self, reply: &Reply) -> io::Result<()> {
        send(&mut self.stream, reply).and_then(|()| self.stream.flush())
    }
}

impl Connection {
    fn lock(&self) -> MutexGuard<'_, Shared> {
        self.shared.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// The stream is free only while the device works, so this wakes only then.
    fn watch(&self) -> io::Result<()> {
        let mut shared = self.lock();
        match &shared.work {
            &Some(Work { activity, started, limit }) if started.elapsed() > limit => {
                let refusal = Refusal::TookTooLong { activity, limit };
                shared.answer(&Reply::Refused(refusal.to_string()))?;
                Err(refusal.into())
            }
            Some(work) if work.started.elapsed() > HEARTBEAT / 2 => shared.answer(&Reply::Working),
            _ => Ok(()),
        }
    }

    fn work<T>(&self, activity: Activity, work: impl FnOnce() -> T) -> T {
        let limit = match activity {
            Activity::Opening | Activity::Compiling => self.limits.compile,
            Activity::Launching => self.limits.run,
        };
        self.lock().work = Some(Work { activity, started: Instant::now(), limit });
        let result = work();
        self.lock().work = None;
        result
    }

    fn converse(&self, open: impl FnOnce(&str) -> io::Result<Box<dyn Device>>) -> io::Result<()> {
        let stream = || self.lock();
        greet(&mut stream().stream)?;
        // A client whose program never needed the server leaves without a word.
        if stream().stream.fill_buf()?.is_empty() {
            return Ok(());
        }
        check_greeting(&mut stream().stream)?;
        let Request::Open(name) = receive(&mut stream().stream)? else {
            return Err(Refusal::NotOpen.into());
        };
        let mut device = self.work(Activity::Opening, || open(&name))?;
        let about = device.about();
        let (mut kernels, mut reserved) = (0, 0);
        stream().answer(&Reply::Opened(about.clone()))?;
        while stream().stream.fill_buf().is_ok_and(|bytes| !bytes.is_empty()) {
            let request = receive(&mut stream().stream)?;
            match request {
                Request::Open(_) => return Err(Refusal::AlreadyOpen.into()),
                Request::Define(_) if kernels == MAX_KERNELS => {
                    stream().answer(&Reply::Refused(Refusal::TooManyKernels.to_string()))?
                }
                Request::Define(definition) => {
                    kernels += 1;
                    let reply = self.define(&mut *device, &definition);
                    stream().answer(&reply)?;
                }
                Request::Call(call) => {
                    reserved = call.reserve.unwrap_or(reserved);
                    if reserved > about.memory_bytes {
                        let limit_bytes = about.memory_bytes;
                        return Err(Refusal::TooMuchMemory { wanted_bytes: reserved, limit_bytes }.into());
                    }
                    self.call(&mut *device, &call, reserved)?;
                }
            }
        }
        Ok(())
    }

    fn define(&self, device: &mut dyn Device, definition: &Definition) -> Reply {
        dump(&format!("{:016x}", definition.key), "kernel", || definition.text.clone());
        let compile = || device.compile(SafeKernel::new(definition, &device.functions())?, definition);
        self.work(Activity::Compiling, compile)
            .map_or_else(|why| Reply::Refused(why.to_string()), |granule| Reply::Defined { granule })
    }

    fn call(&self, device: &mut dyn Device, call: &Call, reserved: u64) -> io::Result<()> {
        for ranges in [&call.writes, &call.reads] {
            ranges.iter().try_for_each(|range| check_transfer(*range, reserved))?;
            if StridedRange::bytes(ranges) > reserved {
                return Err(Refusal::TransferTooLarge.into());
            }
        }
        call.reserve.map(|bytes| device.reserve(bytes)).transpose().map_err(io::Error::other)?;
        call.writes.iter().try_for_each(|range| device.write(*range, &mut self.lock().stream))?;
        let (started, mut done) = (Instant::now(), LaunchOutcome::default());
        if let Some(launch) = &call.launch {
            done = self.work(Activity::Launching, || device.launch(launch)).map_err(io::Error::other)?;
            done.nanos = started.elapsed().as_nanos() as u64;
        }
        let stream = &mut self.lock().stream;
        send(stream, &Reply::Done(done))?;
        // No refusal may follow now: the client would take its bytes for results.
        let cut = |why: io::Error| io::Error::new(ErrorKind::ConnectionAborted, why);
        call.reads.iter().try_for_each(|range| device.read(*range, stream)).map_err(cut)?;
        stream.flush()
    }
}
