//! Streams of bytes between MPI ranks. Open MPI is loaded at run time, and its handles are the addresses of its globals.

use std::ffi::{c_int, c_void};
use std::io::{self, BufRead, ErrorKind, Read, Write};
use std::ptr::null_mut;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Mutex, PoisonError};
use std::time::{Duration, Instant};

const LIBRARY: &str = "libmpi.so.40";
const THREAD_SERIALIZED: c_int = 2;
const MESSAGE_BYTES: usize = 256 << 10;
/// Open MPI's waits spin, so ours poll, and sleep for a small share of the time that they have waited.
const SPIN: Duration = Duration::from_micros(200);
const SLEEP_SHARE: u32 = 96;
const MAX_SLEEP: Duration = Duration::from_millis(20);

type Handle = usize;
/// `MPI_Status`, with room to spare.
type Status = [u64; 8];
type Transfer = unsafe extern "C" fn(*mut u8, c_int, Handle, c_int, c_int, Handle, *mut Handle) -> c_int;

struct Functions {
    send: Transfer,
    receive: Transfer,
    test: unsafe extern "C" fn(*mut Handle, *mut c_int, *mut Status) -> c_int,
    count: unsafe extern "C" fn(*const Status, Handle, *mut c_int) -> c_int,
    finalize: unsafe extern "C" fn() -> c_int,
}

pub struct World {
    pub rank: usize,
    pub ranks: usize,
    everyone: Handle,
    byte: Handle,
    /// One thread at a time may call them, and none after the end.
    functions: Mutex<Option<Functions>>,
    has_failed: AtomicBool,
}

/// Whether the library is installed.
pub fn find() -> Result<(), String> {
    // SAFETY: loading Open MPI runs nothing that depends on this process's state.
    let library = unsafe { libloading::Library::new(LIBRARY) };
    library
        .map(std::mem::forget)
        .map_err(|_| "Open MPI is not installed (on Debian: sudo apt install openmpi-bin)".into())
}

impl World {
    /// Call it once. The library's threads get every signal blocked.
    pub fn join() -> Result<&'static World, String> {
        if std::env::var_os("OMPI_COMM_WORLD_SIZE").is_none() {
            return Err("MPI needs client and server to be started by one `mpirun` of Open MPI (on Debian: sudo apt install openmpi-bin)".into());
        }
        // SAFETY: the symbols have the types of Open MPI's header, the library is never unloaded, and the calls get
        // locals. Only this thread's signal mask changes, and it is put back.
        let join = || unsafe {
            let library = Box::leak(Box::new(libloading::os::unix::Library::open(
                Some(LIBRARY),
                libc::RTLD_NOW | libc::RTLD_GLOBAL,
            )?));
            let handle = |name: &[u8]| library.get::<*mut c_void>(name).map(|symbol| symbol.into_raw() as Handle);
            let (everyone, byte) = (handle(b"ompi_mpi_comm_world")?, handle(b"ompi_mpi_byte")?);
            let init = library.get::<unsafe extern "C" fn(*mut c_void, *mut c_void, c_int, *mut c_int) -> c_int>(
                b"MPI_Init_thread",
            )?;
            let (mut all, mut before, mut provided) = (std::mem::zeroed(), std::mem::zeroed(), 0);
            libc::sigfillset(&raw mut all);
            libc::pthread_sigmask(libc::SIG_BLOCK, &raw const all, &raw mut before);
            init(null_mut(), null_mut(), THREAD_SERIALIZED, &raw mut provided);
            libc::pthread_sigmask(libc::SIG_SETMASK, &raw const before, null_mut());
            library.get::<unsafe extern "C" fn(Handle, Handle) -> c_int>(b"MPI_Comm_set_errhandler")?(
                everyone,
                handle(b"ompi_mpi_errors_return")?,
            );
            let ask = |name: &[u8]| {
                let mut answer = 0;
                library.get::<unsafe extern "C" fn(Handle, *mut c_int) -> c_int>(name)?(everyone, &raw mut answer);
                Ok::<_, libloading::Error>(answer as usize)
            };
            let functions = Functions {
                send: *library.get(b"MPI_Isend")?,
                receive: *library.get(b"MPI_Irecv")?,
                test: *library.get(b"MPI_Test")?,
                count: *library.get(b"MPI_Get_count")?,
                finalize: *library.get(b"MPI_Finalize")?,
            };
            let (rank, ranks) = (ask(b"MPI_Comm_rank")?, ask(b"MPI_Comm_size")?);
            Ok(World { rank, ranks, everyone, byte, functions: Mutex::new(Some(functions)), has_failed: false.into() })
        };
        let world = join().map_err(|why: libloading::Error| format!("Open MPI cannot be loaded: {why}"))?;
        Ok(Box::leak(Box::new(world)))
    }

    fn call(&self, work: impl FnOnce(&Functions) -> c_int) -> io::Result<()> {
        match self.functions.lock().unwrap_or_else(PoisonError::into_inner).as_ref().map(work) {
            Some(0) => Ok(()),
            Some(code) => Err(io::Error::other(format!("MPI failed with error {code}"))),
            None => Err(ErrorKind::ConnectionAborted.into()),
        }
    }

    /// Tells `peers` that their streams have ended, and leaves. After a failure it does not wait for the others.
    pub fn leave(&self, peers: std::ops::Range<usize>) {
        let functions = self.functions.lock().unwrap_or_else(PoisonError::into_inner).take();
        let Some(functions) = functions else { return };
        // SAFETY: no other thread can call the library now, and an empty message needs no buffer.
        unsafe {
            for peer in peers {
                (functions.send)(null_mut(), 0, self.byte, peer as c_int, 0, self.everyone, &mut 0);
            }
            if !self.has_failed.load(Relaxed) {
                (functions.finalize)();
            }
        }
    }

    /// There may be one stream to each peer.
    pub fn stream(&'static self, peer: usize, patience: Duration) -> Stream {
        Stream { world: self, peer: peer as c_int, patience, outgoing: Vec::new(), incoming: Vec::new(), unread: 0..0 }
    }
}

pub struct Stream {
    world: &'static World,
    peer: c_int,
    patience: Duration,
    outgoing: Vec<u8>,
    incoming: Vec<u8>,
    unread: std::ops::Range<usize>,
}

impl Stream {
    /// Sends the buffer or receives into it, and gives it back with the length of the message.
    fn transfer(&self, mut buffer: Vec<u8>, sends: bool) -> io::Result<(Vec<u8>, usize)> {
        let (world, started) = (self.world, Instant::now());
        let (mut request, mut is_done, mut status, mut len) = (0, 0, Status::default(), 0);
        // SAFETY: the buffer outlives the request, since it is leaked unless that ends. The rest are locals.
        let mut run = || unsafe {
            world.call(|mpi| {
                let start = if sends { mpi.send } else { mpi.receive };
                start(
                    buffer.as_mut_ptr(),
                    buffer.len() as c_int,
                    world.byte,
                    self.peer,
                    0,
                    world.everyone,
                    &raw mut request,
                )
            })?;
            loop {
                // A large message takes several steps.
                for _ in 0..4 {
                    world.call(|mpi| (mpi.test)(&raw mut request, &raw mut is_done, &raw mut status))?;
                    if is_done != 0 {
                        return world.call(|mpi| (mpi.count)(&raw const status, world.byte, &raw mut len));
                    }
                }
                match started.elapsed() {
                    waited if waited < SPIN => std::thread::yield_now(),
                    waited if waited < self.patience => std::thread::sleep((waited / SLEEP_SHARE).min(MAX_SLEEP)),
                    _ => return Err(ErrorKind::TimedOut.into()),
                }
            }
        };
        match run() {
            Ok(()) => Ok((buffer, len as usize)),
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
            (self.incoming, self.unread) = self.transfer(buffer, false).map(|(buffer, len)| (buffer, 0..len))?;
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
            self.outgoing = self.transfer(buffer, true)?.0;
            self.outgoing.clear();
        }
        Ok(())
    }
}
