//! The answering side of a connection. It is meant to have a process to itself, which it ends when time runs out.

use outboard_engine_api::{Device, Proved, check_run, dump};
use outboard_protocol::{Call, Definition, Done, Reply, Request, Run, Stream, check_greeting, greet, receive, send};
use std::io::{self, ErrorKind};
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

const HEARTBEAT: Duration = Duration::from_millis(100);
const MAX_KERNELS: usize = 2048;

#[derive(Clone, Copy, Debug)]
pub struct Limits {
    pub compile: Duration,
    /// For one launch.
    pub run: Duration,
}

/// What the device is busy with.
struct Work {
    what: &'static str,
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
pub fn serve(
    stream: Box<dyn Stream>,
    limits: Limits,
    open: impl FnOnce(&str) -> Result<Box<dyn Device>, String>,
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
        let (_alive, outcome) = (alive, connection.converse(open));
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
            Some(Work { what, started, limit }) if started.elapsed() > *limit => {
                let reason = format!(
                    "{what} took longer than the server's limit of {} s; see `outboard serve --help`",
                    limit.as_secs_f64()
                );
                shared.answer(&Reply::Refused(reason.clone())).and(Err(io::Error::other(reason)))
            }
            Some(work) if work.started.elapsed() > HEARTBEAT / 2 => shared.answer(&Reply::Working),
            _ => Ok(()),
        }
    }

    fn work<T>(&self, what: &'static str, limit: Duration, work: impl FnOnce() -> T) -> T {
        self.lock().work = Some(Work { what, started: Instant::now(), limit });
        let result = work();
        self.lock().work = None;
        result
    }

    fn converse(&self, open: impl FnOnce(&str) -> Result<Box<dyn Device>, String>) -> io::Result<()> {
        let stream = || self.lock();
        greet(&mut stream().stream)?;
        check_greeting(&mut stream().stream)?;
        let Request::Open(name) = receive(&mut stream().stream)? else {
            return Err(io::Error::other("the first request must open an engine"));
        };
        let mut device =
            self.work("opening the engine", self.limits.compile, || open(&name)).map_err(io::Error::other)?;
        let (about, mut kernels, mut reserved) = (device.about(), 0, 0);
        stream().answer(&Reply::Opened(about.clone()))?;
        while stream().stream.fill_buf().is_ok_and(|bytes| !bytes.is_empty()) {
            let request = receive(&mut stream().stream)?;
            match request {
                Request::Open(_) => return Err(io::Error::other("an engine is open already")),
                Request::Define(_) if kernels == MAX_KERNELS => {
                    stream().answer(&Reply::Refused(format!("a connection may define {MAX_KERNELS} kernels")))?
                }
                Request::Define(definition) => {
                    kernels += 1;
                    let reply = self.define(&mut *device, &definition);
                    stream().answer(&reply)?;
                }
                Request::Call(call) => {
                    reserved = call.reserve.unwrap_or(reserved);
                    if reserved > about.memory_bytes {
                        let (wanted, limit) = (reserved >> 20, about.memory_bytes >> 20);
                        return Err(io::Error::other(format!(
                            "{wanted} MiB is over the server's memory limit of {limit} MiB; `serve --max-memory` raises it"
                        )));
                    }
                    self.call(&mut *device, &call, reserved)?;
                }
            }
        }
        Ok(())
    }

    fn define(&self, device: &mut dyn Device, definition: &Definition) -> Reply {
        dump(&format!("{:016x}", definition.key), "kernel", || definition.text.clone());
        let compile = || device.compile(Proved::new(definition, &device.functions())?, definition);
        self.work("compiling", self.limits.compile, compile)
            .map_or_else(Reply::Refused, |granule| Reply::Defined { granule })
    }

    fn call(&self, device: &mut dyn Device, call: &Call, reserved: u64) -> io::Result<()> {
        for runs in [&call.writes, &call.reads] {
            runs.iter().try_for_each(|run| check_run(*run, reserved))?;
            if Run::bytes(runs) > reserved {
                return Err(io::Error::other("a transfer is larger than the reserved memory"));
            }
        }
        call.reserve.map(|bytes| device.reserve(bytes)).transpose().map_err(io::Error::other)?;
        call.writes.iter().try_for_each(|run| device.write(*run, &mut self.lock().stream))?;
        let (started, mut done) = (Instant::now(), Done::default());
        if let Some(launch) = &call.launch {
            done = self.work("a launch", self.limits.run, || device.launch(launch)).map_err(io::Error::other)?;
            done.nanos = started.elapsed().as_nanos() as u64;
        }
        let stream = &mut self.lock().stream;
        send(stream, &Reply::Done(done))?;
        // No refusal may follow now: the client would take its bytes for results.
        let cut = |why: io::Error| io::Error::new(ErrorKind::ConnectionAborted, why);
        call.reads.iter().try_for_each(|run| device.read(*run, stream)).map_err(cut)?;
        stream.flush()
    }
}
