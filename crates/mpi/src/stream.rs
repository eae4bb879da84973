//! A stream of bytes as a series of messages. An empty message ends it.

use crate::world::{Status, World};
use std::ffi::c_int;
use std::io::{self, BufRead, ErrorKind, Read, Write};
use std::ops::Range;
use std::sync::atomic::Ordering::Relaxed;
use std::time::{Duration, Instant};

/// A judgement: large enough to hide the cost of a message, and small enough to stay in a core's cache.
const MESSAGE_BYTES: usize = 256 << 10;
/// Open MPI's own waits spin without end, so ours poll. They spin for this long, a judgement of a quick answer.
const SPIN: Duration = Duration::from_micros(200);
/// After that they sleep for this fraction of the time waited so far, which delays an answer by about 1%.
const SLEEP_DIVISOR: u32 = 96;
/// A judgement: an idle server wakes 50 times a second.
const MAX_SLEEP: Duration = Duration::from_millis(20);
/// A large message takes several steps, and each call of `MPI_Test` makes one. The number is a judgement.
const TESTS_PER_POLL: usize = 4;

#[derive(Clone, Copy, PartialEq)]
enum Direction {
    Send,
    Receive,
}

pub struct Stream {
    world: &'static World,
    peer: c_int,
    timeout: Duration,
    outgoing: Vec<u8>,
    incoming: Vec<u8>,
    unread: Range<usize>,
}

impl World {
    /// There may be one stream to each peer.
    pub fn stream(&'static self, peer: usize, timeout: Duration) -> Stream {
        Stream { world: self, peer: peer as c_int, timeout, outgoing: Vec::new(), incoming: Vec::new(), unread: 0..0 }
    }
}

impl Stream {
    /// Sends the buffer or receives into it, and gives it back with the length of the message.
    fn transfer(&self, mut buffer: Vec<u8>, direction: Direction) -> io::Result<(Vec<u8>, usize)> {
        let (world, started) = (self.world, Instant::now());
        let (bytes, room) = (buffer.as_mut_ptr(), buffer.len() as c_int);
        // SAFETY: the buffer outlives the request, since it is leaked unless that ends. The rest are locals.
        let run = || unsafe {
            let (mut request, mut is_done, mut len) = (0, 0, 0);
            let mut status = Status::default();
            world.call(|mpi| {
                let start = if direction == Direction::Send { mpi.send } else { mpi.receive };
                start(bytes, room, world.byte_type, self.peer, 0, world.communicator, &raw mut request)
            })?;
            loop {
                for _ in 0..TESTS_PER_POLL {
                    world.call(|mpi| (mpi.test)(&raw mut request, &raw mut is_done, &raw mut status))?;
                    if is_done != 0 {
                        world.call(|mpi| (mpi.count)(&raw const status, world.byte_type, &raw mut len))?;
                        return Ok(len as usize);
                    }
                }
                match started.elapsed() {
                    waited if waited < SPIN => std::thread::yield_now(),
                    waited if waited < self.timeout => std::thread::sleep((waited / SLEEP_DIVISOR).min(MAX_SLEEP)),
                    _ => return Err(ErrorKind::TimedOut.into()),
                }
            }
        };
        match run() {
            Ok(len) => Ok((buffer, len)),
            Err(why) => {
                world.has_failed.store(true, Relaxed);
                std::mem::forget(buffer);
                Err(why)
            }
        }
    }
}

impl BufRead for Stream {
    fn fill_buf(&mut self) -> io::Result<&[u8]> {
        if self.unread.is_empty() {
            self.incoming.resize(MESSAGE_BYTES, 0);
            let buffer = std::mem::take(&mut self.incoming);
            let (buffer, len) = self.transfer(buffer, Direction::Receive)?;
            self.incoming = buffer;
            self.unread = 0..len;
        }
        Ok(&self.incoming[self.unread.clone()])
    }

    fn consume(&mut self, len: usize) {
        self.unread.start += len;
    }
}

impl Read for Stream {
    fn read(&mut self, into: &mut [u8]) -> io::Result<usize> {
        let len = self.fill_buf()?.read(into)?;
        self.consume(len);
        Ok(len)
    }
}

impl Write for Stream {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        if self.outgoing.len() == MESSAGE_BYTES {
            self.flush()?;
        }
        let len = bytes.len().min(MESSAGE_BYTES - self.outgoing.len());
        self.outgoing.extend(&bytes[..len]);
        Ok(len)
    }

    fn flush(&mut self) -> io::Result<()> {
        if !self.outgoing.is_empty() {
            let buffer = std::mem::take(&mut self.outgoing);
            let (mut buffer, _) = self.transfer(buffer, Direction::Send)?;
            buffer.clear();
            self.outgoing = buffer;
        }
        Ok(())
    }
}
