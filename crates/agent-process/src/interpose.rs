//! The C library's own versions of the functions that the agent wraps. The wrappers are in `outboard-agent`.

use libc::{pthread_attr_t, pthread_t};
use std::ffi::{CStr, c_char, c_void};
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

pub type Start = extern "C" fn(*mut c_void) -> *mut c_void;

/// The C library's `dlsym`, which has a wrapper and so cannot find itself.
pub fn real_dlsym() -> unsafe extern "C" fn(*mut c_void, *const c_char) -> usize {
    static ADDRESS: AtomicUsize = AtomicUsize::new(0);
    // SAFETY: both names are C strings, and every glibc has the function in its first version.
    unsafe {
        if ADDRESS.load(Relaxed) == 0 {
            ADDRESS.store(libc::dlvsym(libc::RTLD_NEXT, c"dlsym".as_ptr(), c"GLIBC_2.2.5".as_ptr()) as usize, Relaxed);
        }
        std::mem::transmute::<usize, unsafe extern "C" fn(*mut c_void, *const c_char) -> usize>(ADDRESS.load(Relaxed))
    }
}

/// # Safety
/// The handle is one that needs no library, or one that the program has from `dlopen`.
pub unsafe fn look_up(handle: *mut c_void, name: &CStr) -> usize {
    // SAFETY: the caller's promise, and the name is a C string.
    unsafe { real_dlsym()(handle, name.as_ptr()) }
}

/// The next definition of a function, whose name ends with a zero.
pub fn original(known: &AtomicUsize, name: &str) -> usize {
    if known.load(Relaxed) == 0 {
        let name = CStr::from_bytes_with_nul(name.as_bytes()).unwrap_or_default();
        // SAFETY: this handle needs no library.
        known.store(unsafe { look_up(libc::RTLD_NEXT, name) }, Relaxed);
    }
    known.load(Relaxed)
}

macro_rules! originals {
    ($($name:ident $symbol:ident: fn($($argument:ty),*) -> $result:ty;)*) => {
        $(pub fn $name() -> unsafe extern "C" fn($($argument),*) -> $result {
            static ADDRESS: AtomicUsize = AtomicUsize::new(0);
            let address = original(&ADDRESS, concat!(stringify!($symbol), "\0"));
            // SAFETY: the C library, which this library links, defines the function with this signature.
            unsafe { std::mem::transmute::<usize, unsafe extern "C" fn($($argument),*) -> $result>(address) }
        })*

        /// Looking them up later would not be safe in a signal handler, or after `vfork`.
        pub fn find_called() {
            $($name();)*
        }
    };
}

originals! {
    real_pthread_create pthread_create: fn(*mut pthread_t, *const pthread_attr_t, Start, *mut c_void) -> i32;
    real_thrd_create thrd_create: fn(*mut pthread_t, usize, usize) -> i32;
    real_pthread_cancel pthread_cancel: fn(pthread_t) -> i32;
    real_sigaction sigaction: fn(i32, *const libc::sigaction, *mut libc::sigaction) -> i32;
    real_signal signal: fn(i32, usize) -> usize;
    real_sysv_signal __sysv_signal: fn(i32, usize) -> usize;
    real_sigset sigset: fn(i32, usize) -> usize;
    real_siglongjmp siglongjmp: fn(usize, i32) -> ();
    real_kill kill: fn(i32, i32) -> i32;
    real_dlclose dlclose: fn(*mut c_void) -> i32;
}

/// A call's registers and return address, as a wrapper saves them.
#[repr(C)]
pub struct Call {
    pub arguments: [usize; 6],
    pub rax: usize,
    pub return_address: usize,
}

impl Call {
    /// # Safety
    /// The call has so many integer arguments.
    pub unsafe fn get(&self, at: usize) -> usize {
        let others = (&raw const self.return_address) as usize + 8;
        // SAFETY: the caller's promise.
        self.arguments.get(at).copied().unwrap_or_else(|| unsafe { *(others as *const usize).add(at - 6) })
    }
}
