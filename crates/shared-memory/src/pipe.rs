//! A stream of bytes in each direction, in memory that two processes share.

use outboard_os::{Mapping, now};
use outboard_os::{futex_wait, futex_wake};
use std::cell::UnsafeCell;
use std::io::{self, BufRead, ErrorKind, Read, Write};
use std::ops::Deref;
use std::os::fd::{AsRawFd, BorrowedFd};
use std::sync::atomic::{AtomicBool, AtomicU32, Ordering::*};
use std::time::Duration;

const RING_BYTES: usize = 1 << 20;
/// The other side can work on one part of the ring while this one works on the next.
const PART_BYTES: usize = RING_BYTES / 8;
/// An answer often comes sooner than a sleeper can be woken. A judgement, of about two wake-ups.
const YIELD_NANOS: u64 = 100_000;
/// A waiting end asks its patience between naps, which grow from the first length to the second. Both are judgements.
const NAP: Duration = Duration::from_millis(20);
const LONG_NAP: Duration = Duration::from_millis(200);

#[repr(C, align(128))]
struct Count {
    bytes: AtomicU32,
    is_awaited: AtomicBool,
}

#[repr(C)]
struct Ring {
    written: Count,
    read: Count,
    bytes: UnsafeCell<[u8; RING_BYTES]>,
}

/// Any bytes are a valid duplex, and zeros are a fresh one.
#[repr(C)]
pub struct Duplex {
    rings: [Ring; 2],
    closed: AtomicBool,
}

// SAFETY: a ring's counts give each of its bytes to one end at a time.
unsafe impl Sync for Duplex {}

/// A duplex that is alone in a memory file.
pub struct Mapped(Mapping);

impl Mapped {
    /// The file must be as long as a duplex, and unable to shrink.
    pub fn new(file: BorrowedFd) -> Option<Mapped> {
        Mapping::shared(file.as_raw_fd(), 0, size_of::<Duplex>()).map(Mapped)
    }
}

impl Deref for Mapped {
    type Target = Duplex;
    fn deref(&self) -> &Duplex {
        // SAFETY: the mapping is long enough and aligned.
        unsafe { &*(self.0.address() as *const Duplex) }
    }
}

impl Duplex {
    /// Makes the waits of both ends fail.
    pub fn close(&self) {
        self.closed.store(true, SeqCst);
        self.rings.iter().flat_map(|ring| [&ring.written, &ring.read]).for_each(|count| futex_wake(&count.bytes));
    }

    pub fn is_closed(&self) -> bool {
        self.closed.load(SeqCst)
    }

    /// Neither end may be in use.
    pub fn reopen(&self) {
        self.rings.iter().flat_map(|ring| [&ring.written, &ring.read]).for_each(|count| count.bytes.store(0, SeqCst));
        self.closed.store(false, SeqCst);
    }
}

impl Count {
    fn wake(&self) {
        if self.is_awaited.load(SeqCst) {
            futex_wake(&self.bytes);
        }
    }
}

#[derive(Clone, Copy)]
pub enum Side {
    Client,
    Server,
}

/// `patience` is asked now and then during a wait, with the time that it has taken.
pub struct End<C, P> {
    duplex: C,
    side: Side,
    patience: P,
    unannounced: usize,
}

impl<C: Deref<Target = Duplex>, P: FnMut(Duration) -> io::Result<()>> End<C, P> {
    /// There may be one end for each side at a time.
    pub fn new(duplex: C, side: Side, patience: P) -> Self {
        End { duplex, side, patience, unannounced: 0 }
    }

    /// Waits for bytes to read or for room to write, and gives the part of the ring.
    fn part(&mut self, reads: bool) -> io::Result<*mut [u8]> {
        let (ring, mut started) = (&self.duplex.rings[self.side as usize ^ usize::from(reads)], None);
        let (own, other) = if reads { (&ring.read, &ring.written) } else { (&ring.written, &ring.read) };
        loop {
            let is_closed = self.duplex.is_closed();
            let (position, seen) = (own.bytes.load(Relaxed), other.bytes.load(Acquire));
            let usable = (seen.wrapping_sub(position).wrapping_add(if reads { 0 } else { RING_BYTES as u32 })) as usize;
            let start = position as usize % RING_BYTES;
            if usable > 0 {
                let len = usable.min(RING_BYTES - start).min(PART_BYTES);
                return Ok(std::ptr::slice_from_raw_parts_mut(ring.bytes.get().cast::<u8>().wrapping_add(start), len));
            }
            if is_closed {
                return Err(ErrorKind::ConnectionAborted.into());
            }
            own.wake();
            let waited = now().saturating_sub(*started.get_or_insert_with(now));
            if waited < YIELD_NANOS {
                std::thread::yield_now();
                continue;
            }
            let waited = Duration::from_nanos(waited);
            if waited >= NAP {
                (self.patience)(waited)?;
            }
            other.is_awaited.store(true, SeqCst);
            futex_wait(&other.bytes, seen, (waited / 16).clamp(NAP, LONG_NAP));
            other.is_awaited.store(false, SeqCst);
        }
    }
}

impl<C: Deref<Target = Duplex>, P: FnMut(Duration) -> io::Result<()>> BufRead for End<C, P> {
    fn fill_buf(&mut self) -> io::Result<&[u8]> {
        // SAFETY: the part is inside the ring. A writer that breaks the rules can only change these plain bytes.
        self.part(true).map(|part| unsafe { &*part })
    }

    fn consume(&mut self, len: usize) {
        let read = &self.duplex.rings[self.side as usize ^ 1].read;
        let before = read.bytes.fetch_add(len as u32, SeqCst) as usize;
        if before % PART_BYTES + len >= PART_BYTES {
            read.wake();
        }
    }
}

impl<C: Deref<Target = Duplex>, P: FnMut(Duration) -> io::Result<()>> Read for End<C, P> {
    fn read(&mut self, into: &mut [u8]) -> io::Result<usize> {
        let len = self.fill_buf()?.read(into)?;
        self.consume(len);
        Ok(len)
    }
}

impl<C: Deref<Target = Duplex>, P: FnMut(Duration) -> io::Result<()>> Write for End<C, P> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        // SAFETY: the part is inside the ring, and the reader is done with it.
        let len = unsafe { &mut *self.part(false)? }.write(bytes)?;
        self.duplex.rings[self.side as usize].written.bytes.fetch_add(len as u32, SeqCst);
        self.unannounced += len;
        if self.unannounced >= PART_BYTES {
            self.flush()?;
        }
        Ok(len)
    }

    fn flush(&mut self) -> io::Result<()> {
        self.unannounced = 0;
        self.duplex.rings[self.side as usize].written.wake();
        Ok(())
    }
}
