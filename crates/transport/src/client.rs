//! The asking side of a connection.

use outboard_protocol::{
    About, Call, Definition, Done, Reply, Request, Run, Stream, check_greeting, greet, pass, receive, send,
};
use std::fmt;
use std::io::{self, BufRead, ErrorKind, Write};
use std::sync::Arc;

#[derive(Debug)]
pub enum Error {
    Refused(String),
    Broken(io::Error),
}

impl From<io::Error> for Error {
    fn from(error: io::Error) -> Error {
        Error::Broken(error)
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        use ErrorKind::*;
        match self {
            Error::Refused(reason) => write!(f, "{reason:.1000}"),
            Error::Broken(error) => match error.kind() {
                TimedOut | WouldBlock => {
                    f.write_str("it stopped answering; on a slow link, raise OUTBOARD_LINK_TIMEOUT")
                }
                UnexpectedEof | ConnectionReset | ConnectionAborted | BrokenPipe => {
                    f.write_str("the connection was cut")
                }
                ConnectionRefused => f.write_str("nothing listens there; start `outboard serve`"),
                _ => error.fmt(f),
            },
        }
    }
}

/// One engine, or several that act as one. After any error but a refused definition, it must be dropped.
pub trait Connection: Send {
    fn about(&self) -> &About;
    /// Gives the kernel's granule.
    fn define(&mut self, definition: &Definition) -> Result<u64, Error>;
    /// Takes the bytes of the call's writes from `input`, and waits for its launch.
    fn start(&mut self, call: &Call, input: &mut dyn BufRead) -> Result<Done, Error>;
    /// Delivers the bytes of the same call's reads.
    fn finish(&mut self, call: &Call, output: &mut dyn Write) -> Result<(), Error>;
}

/// Called at each answer, and at each sign of life before one.
pub type Pulse = Arc<dyn Fn() + Send + Sync>;

pub struct Client {
    stream: Box<dyn Stream>,
    about: About,
    pulse: Pulse,
}

fn unexpected() -> Error {
    io::Error::new(
        ErrorKind::InvalidData,
        "it gave an answer that does not fit the request; use the same Outboard on both sides",
    )
    .into()
}

impl Client {
    pub fn open(mut stream: Box<dyn Stream>, engine: &str, pulse: Pulse) -> Result<Client, Error> {
        greet(&mut stream)?;
        send(&mut stream, &Request::Open(engine.into()))?;
        stream.flush()?;
        check_greeting(&mut stream)?;
        let mut client = Client { stream, about: About::default(), pulse };
        let Reply::Opened(about) = client.reply()? else { return Err(unexpected()) };
        Ok(Client { about, ..client })
    }

    fn reply(&mut self) -> Result<Reply, Error> {
        loop {
            let reply = receive(&mut self.stream)?;
            (self.pulse)();
            match reply {
                Reply::Working => {}
                Reply::Refused(reason) => return Err(Error::Refused(reason)),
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

    pub fn await_call(&mut self) -> Result<Done, Error> {
        if let Reply::Done(done) = self.reply()? { Ok(done) } else { Err(unexpected()) }
    }

    pub fn results(&mut self) -> &mut dyn BufRead {
        &mut self.stream
    }
}

impl Connection for Client {
    fn about(&self) -> &About {
        &self.about
    }

    fn define(&mut self, definition: &Definition) -> Result<u64, Error> {
        self.ask(&Request::Define(definition.clone()), |_| Ok(()))?;
        self.await_definition()
    }

    fn start(&mut self, call: &Call, input: &mut dyn BufRead) -> Result<Done, Error> {
        self.ask(&Request::Call(call.clone()), |to| pass(input, to, Run::bytes(&call.writes)))?;
        self.await_call()
    }

    fn finish(&mut self, call: &Call, output: &mut dyn Write) -> Result<(), Error> {
        Ok(pass(&mut self.stream, output, Run::bytes(&call.reads))?)
    }
}
