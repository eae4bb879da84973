//! Loads Open MPI, and joins and leaves the ranks that `mpirun` has started.

use libloading::os::unix::Library;
use std::ffi::{c_int, c_void};
use std::io::{self, ErrorKind};
use std::ptr::null_mut;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Mutex, PoisonError};

const LIBRARY: &str = "libmpi.so.40";
/// `MPI_THREAD_SERIALIZED` in Open MPI's header.
const THREAD_SERIALIZED: c_int = 2;
const INSTALL: &str = "on Debian: sudo apt install openmpi-bin";

/// Open MPI's handles are the addresses of its globals.
pub(crate) type Handle = usize;
/// `MPI_Status`, with room to spare.
pub(crate) type Status = [u64; 8];
type StartTransfer = unsafe extern "C" fn(*mut u8, c_int, Handle, c_int, c_int, Handle, *mut Handle) -> c_int;

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("Open MPI is not installed ({INSTALL})")]
    NotInstalled,
    #[error("MPI needs client and server to be started by one `mpirun` of Open MPI ({INSTALL})")]
    NotUnderMpirun,
    #[error("Open MPI cannot be loaded: {0}")]
    Unloadable(#[from] libloading::Error),
    #[error("MPI failed with error {code}")]
    CallFailed { code: c_int },
}

pub(crate) struct Functions {
    pub send: StartTransfer,
    pub receive: StartTransfer,
    pub test: unsafe extern "C" fn(*mut Handle, *mut c_int, *mut Status) -> c_int,
    pub count: unsafe extern "C" fn(*const Status, Handle, *mut c_int) -> c_int,
    finalize: unsafe extern "C" fn() -> c_int,
}

pub struct World {
    pub rank: usize,
    pub ranks: usize,
    /// `MPI_COMM_WORLD`.
    pub(crate) communicator: Handle,
    /// `MPI_BYTE`.
    pub(crate) byte_type: Handle,
    /// One thread at a time may call them, and none after the end.
    functions: Mutex<Option<Functions>>,
    pub(crate) has_failed: AtomicBool,
}

/// Whether the library is installed.
pub fn find() -> Result<(), Error> {
    // SAFETY: loading Open MPI runs nothing that depends on this process's state.
    let library = unsafe { libloading::Library::new(LIBRARY) };
    library.map(std::mem::forget).map_err(|_| Error::NotInstalled)
}

/// The threads that `work` starts inherit the mask, and so never take a signal that is meant for ours.
fn with_signals_blocked(work: impl FnOnce()) {
    // SAFETY: the sets are locals, for which zeros are valid. Only this thread's mask changes, and it is put back.
    unsafe {
        let (mut all, mut before) = (std::mem::zeroed(), std::mem::zeroed());
        libc::sigfillset(&raw mut all);
        libc::pthread_sigmask(libc::SIG_BLOCK, &raw const all, &raw mut before);
        work();
        libc::pthread_sigmask(libc::SIG_SETMASK, &raw const before, null_mut());
    }
}

impl World {
    /// Call it once.
    pub fn join() -> Result<&'static World, Error> {
        type Init = unsafe extern "C" fn(*mut c_void, *mut c_void, c_int, *mut c_int) -> c_int;
        type SetHandler = unsafe extern "C" fn(Handle, Handle) -> c_int;
        type Query = unsafe extern "C" fn(Handle, *mut c_int) -> c_int;

        if std::env::var_os("OMPI_COMM_WORLD_SIZE").is_none() {
            return Err(Error::NotUnderMpirun);
        }
        // SAFETY: the symbols have the types of Open MPI's header, the library is never unloaded, and the calls get
        // the addresses of locals.
        let world = unsafe {
            let library = Box::leak(Box::new(Library::open(Some(LIBRARY), libc::RTLD_NOW | libc::RTLD_GLOBAL)?));
            let handle = |name: &[u8]| library.get::<*mut c_void>(name).map(|symbol| symbol.into_raw() as Handle);
            let communicator = handle(b"ompi_mpi_comm_world")?;
            let byte_type = handle(b"ompi_mpi_byte")?;

            let init = library.get::<Init>(b"MPI_Init_thread")?;
            let mut provided = 0;
            with_signals_blocked(|| _ = init(null_mut(), null_mut(), THREAD_SERIALIZED, &raw mut provided));
            library.get::<SetHandler>(b"MPI_Comm_set_errhandler")?(communicator, handle(b"ompi_mpi_errors_return")?);

            let query = |name: &[u8]| {
                let mut answer = 0;
                library.get::<Query>(name)?(communicator, &raw mut answer);
                Ok::<_, Error>(answer as usize)
            };
            let functions = Functions {
                send: *library.get(b"MPI_Isend")?,
                receive: *library.get(b"MPI_Irecv")?,
                test: *library.get(b"MPI_Test")?,
                count: *library.get(b"MPI_Get_count")?,
                finalize: *library.get(b"MPI_Finalize")?,
            };
            World {
                rank: query(b"MPI_Comm_rank")?,
                ranks: query(b"MPI_Comm_size")?,
                communicator,
                byte_type,
                functions: Mutex::new(Some(functions)),
                has_failed: false.into(),
            }
        };
        Ok(Box::leak(Box::new(world)))
    }

    pub(crate) fn call(&self, work: impl FnOnce(&Functions) -> c_int) -> io::Result<()> {
        match self.functions.lock().unwrap_or_else(PoisonError::into_inner).as_ref().map(work) {
            Some(0) => Ok(()),
            Some(code) => Err(io::Error::other(Error::CallFailed { code })),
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
                (functions.send)(null_mut(), 0, self.byte_type, peer as c_int, 0, self.communicator, &mut 0);
            }
            if !self.has_failed.load(Relaxed) {
                (functions.finalize)();
            }
        }
    }
}
