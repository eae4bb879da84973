//! The asking side of a connection.

use outboard_protocol::{
    Call, Definition, EngineInfo, LaunchOutcome, Reply, Request, Stream, StridedRange, check_greeting, greet, pass,
    receive, send,
};
use std::fmt;
use std::io::{self, BufRead, ErrorKind, Write};
use std::sync::Arc;

#[derive(Debug, thiserror::Error)]
pub enum Error {
    /// The engine would not or could not do what was asked.
    #[error(transparent)]
    Refused(outboard_engine_api::Error),
    /// The link has failed.
    #[error(fmt = explain_break)]
    Broken(#[from] io::Error),
}

fn explain_break(error: &io::Error, out: &mut fmt::Formatter) -> fmt::Result {
    use ErrorKind::*;
    match error.kind() {
        TimedOut | WouldBlock => out.write_str("it stopped answering; on a slow link, raise OUTBOARD_LINK_TIMEOUT"),
        UnexpectedEof | ConnectionReset | ConnectionAborted | BrokenPipe => out.write_str("the connection was cut"),
        ConnectionRefused => out.write_str("nothing listens there; start `outboard serve`"),
        _ => write!(out, "{error}"),
    }
}

#[derive(Debug, thiserror::Error)]
#[error("it gave an answer that does not fit the request; use the same Outboard on both sides")]
struct UnexpectedReply;

/// One engine, or several that act as one. After any error but a refused definition, it must be dropped.
pub trait Connection: Send {
    fn about(&self) -> &EngineInfo;
    /// Gives the kernel's granule.
    fn define(&mut self, definition: &Definition) -> Result<u64, Error>;
    /// Takes the bytes of the call's writes from `input`, and waits for its launch.
    fn start(&mut self, call: &Call, input: &mut dyn BufRead) -> Result<LaunchOutcome, Error>;
    /// Delivers the bytes of the same call's reads.
    fn finish(&mut self, call: &Call, output: &mut dyn Write) -> Result<(), Error>;
}

/// Called at each answer, and at each sign of life before one.
pub type OnHeartbeat = Arc<dyn Fn() + Send + Sync>;

pub struct Client {
    stream: Box<dyn Stream>,
    about: EngineInfo,
    on_heartbeat: OnHeartbeat,
}

fn unexpected() -> Error {
    io::Error::new(ErrorKind::InvalidData, UnexpectedReply).into()
}

impl Client {
    pub fn open(mut stream: Box<dyn Stream>, engine: &str, on_heartbeat: OnHeartbeat) -> Result<Client, Error> {
        greet(&mut stream)?;
        send(&mut stream, &Request::Open(engine.into()))?;
        stream.flush()?;
        check_greeting(&mut stream)?;
        let mut client = Client { stream, about: EngineInfo::default(), on_heartbeat };
        let Reply::Opened(about) = client.reply()? else { return Err(unexpected()) };
        Ok(Client { about, ..client })
    }

    fn reply(&mut self) -> Result<Reply, Error> {
        loop {
            let reply = receive(&mut self.stream)?;
            (self.on_heartbeat)();
            match reply {
                Reply::Working => {}
                Reply::Refused(reason) => return Err(Error::Refused(outboard_engine_api::Error::Remote(reason))),
                reply => return Ok(reply),
            }
        }
    }

    /// Returns without waiting for the answer. `bytes` writes what follows the request.
    pub fn ask(
        &mut self,
        request: &Request,
        bytes: impl FnOnce(&mut dyn Write) -> io::Result<()>,
    ) -> Result<(), Error> {
        send(&mut self.stream, request)?;
        bytes(&mut self.stream)?;
        Ok(self.stream.flush()?)
    }

    pub fn await_definition(&mut self) -> Result<u64, Error> {
        if let Reply::Defined { granule } = self.reply()? { Ok(granule) } else { Err(unexpected()) }
    }

    pub fn await_call(&mut self) -> Result<LaunchOutcome, Error> {
        if let Reply::Done(done) = self.reply()? { Ok(done) } else { Err(unexpected()) }
    }

    pub fn results(&mut self) -> &mut dyn BufRead {
        &mut self.stream
    }
}

impl Connection for Client {
    fn about(&self) -> &EngineInfo {
        &self.about
    }

    fn define(&mut self, definition: &Definition) -> Result<u64, Error> {
        self.ask(&Request::Define(definition.clone()), |_| Ok(()))?;
        self.await_definition()
    }

    fn start(&mut self, call: &Call, input: &mut dyn BufRead) -> Result<LaunchOutcome, Error> {
        self.ask(&Request::Call(call.clone()), |to| pass(input, to, StridedRange::bytes(&call.writes)))?;
        self.await_call()
    }

    fn finish(&mut self, call: &Call, output: &mut dyn Write) -> Result<(), Error> {
        Ok(pass(&mut self.stream, output, StridedRange::bytes(&call.reads))?)
    }
}
