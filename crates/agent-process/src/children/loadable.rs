//! Whether a new program could load the agent, and gain from it.
//!
//! This runs after `vfork` and in signal handlers. So it does not allocate, and makes system calls directly, which
//! cannot be cancelled.

use std::ffi::{CStr, CString, c_void};
use std::mem::MaybeUninit;

/// As much of a script's first line as the kernel reads.
const LINE_BYTES: usize = 256;
const MAX_INTERPRETERS: usize = 5;
const NAME_BYTES: usize = 96;

#[derive(Clone, Copy, PartialEq)]
struct Identity {
    device: u64,
    inode: u64,
}

fn status(path: &CStr) -> Option<libc::stat> {
    let mut about = MaybeUninit::<libc::stat>::uninit();
    // SAFETY: the path is a C string, and the kernel fills in the local if it succeeds.
    unsafe {
        let failed = libc::syscall(libc::SYS_newfstatat, libc::AT_FDCWD, path.as_ptr(), about.as_mut_ptr(), 0) != 0;
        (!failed).then(|| about.assume_init())
    }
}

fn identity(path: &CStr) -> Option<Identity> {
    status(path).map(|about| Identity { device: about.st_dev, inode: about.st_ino })
}

fn is_regular(path: &CStr) -> bool {
    status(path).is_some_and(|about| about.st_mode & libc::S_IFMT == libc::S_IFREG)
}

/// It asks for the real user, without the capabilities that an `exec` takes away.
fn allows(path: &CStr, access: i32) -> bool {
    // SAFETY: the path is a C string.
    unsafe { libc::syscall(libc::SYS_access, path.as_ptr(), access) == 0 }
}

struct Opened(i64);

impl Opened {
    fn new(path: &CStr) -> Option<Opened> {
        is_regular(path).then_some(())?;
        // SAFETY: the path is a C string.
        let descriptor =
            unsafe { libc::syscall(libc::SYS_openat, libc::AT_FDCWD, path.as_ptr(), libc::O_RDONLY | libc::O_CLOEXEC) };
        (descriptor >= 0).then(|| Opened(descriptor))
    }

    /// A file system may forbid it.
    fn maps_as_code(&self) -> bool {
        let rights = libc::PROT_READ | libc::PROT_EXEC;
        // SAFETY: a new mapping replaces nothing, and only that is unmapped.
        unsafe {
            let address = libc::syscall(libc::SYS_mmap, 0usize, 1usize, rights, libc::MAP_PRIVATE, self.0, 0usize);
            address != -1 && libc::syscall(libc::SYS_munmap, address, 1usize) == 0
        }
    }
}

impl Drop for Opened {
    fn drop(&mut self) {
        // SAFETY: the descriptor is ours.
        unsafe { libc::syscall(libc::SYS_close, self.0) };
    }
}

/// `T` is made of integers. What lies beyond the end of the file reads as zeros.
fn read_at<T>(descriptor: i64, offset: u64) -> T {
    let mut value = MaybeUninit::<T>::zeroed();
    // SAFETY: the kernel writes within a local, for which any bytes are valid.
    unsafe {
        libc::syscall(libc::SYS_pread64, descriptor, value.as_mut_ptr(), size_of::<T>(), offset);
        value.assume_init()
    }
}

/// The file of the module that holds `address`.
pub fn module_of(address: usize) -> Option<CString> {
    // SAFETY: the result goes to a local. A name that it gives is a C string.
    unsafe {
        let mut info: libc::Dl_info = std::mem::zeroed();
        (libc::dladdr(address as *const c_void, &raw mut info) != 0 && !info.dli_fname.is_null())
            .then(|| CStr::from_ptr(info.dli_fname).into())
    }
}

/// What it took to load the agent into this process.
pub struct Needs {
    pub agent: CString,
    /// The one library that the agent needs and a program may not.
    unwinder: CString,
    /// Another loader belongs to another C library, which may be too old.
    loader: Identity,
}

impl Needs {
    pub fn find() -> Option<Needs> {
        unsafe extern "C" {
            fn _Unwind_DeleteException(exception: *mut c_void);
            fn __tls_get_addr();
        }
        Some(Needs {
            agent: module_of(module_of as *const () as usize)?,
            unwinder: module_of(_Unwind_DeleteException as *const () as usize)?,
            loader: identity(&module_of(__tls_get_addr as *const () as usize)?)?,
        })
    }

    /// Whether the files can be reached with the caller's user and root.
    pub fn are_in_reach(&self) -> bool {
        allows(&self.unwinder, libc::R_OK)
            && allows(&self.agent, libc::R_OK)
            && Opened::new(&self.agent).is_some_and(|agent| agent.maps_as_code())
    }

    pub fn suit_path(&self, path: &CStr) -> bool {
        Opened::new(path).is_some_and(|file| self.suit_file(file.0))
    }

    /// Looks through `PATH` as `execvp` does.
    #[inline(never)]
    pub fn suit_name(&self, name: &CStr) -> bool {
        if name.to_bytes().contains(&b'/') {
            return self.suit_path(name);
        }
        // SAFETY: the name is a C string, and so is a value.
        let folders = unsafe { libc::getenv(c"PATH".as_ptr()).as_ref().map(|folders| CStr::from_ptr(folders)) };
        let mut buffer = [0u8; 1024];
        for folder in folders.unwrap_or(c"/bin:/usr/bin").to_bytes().split(|byte| *byte == b':') {
            let folder = if folder.is_empty() { b"." } else { folder };
            let bytes = folder.iter().chain(b"/").chain(name.to_bytes_with_nul());
            let len = buffer.iter_mut().zip(bytes).map(|(to, from)| *to = *from).count();
            let Ok(path) = CStr::from_bytes_with_nul(&buffer[..len]) else { return false };
            if is_regular(path) && allows(path, libc::X_OK) {
                return self.suit_path(path);
            }
        }
        false
    }

    /// Whether the program, or a script's interpreter, uses this process's loader. A static program does not, and
    /// would pass the variable on to children that nobody checks.
    pub fn suit_file(&self, descriptor: i64) -> bool {
        let mut interpreter: Option<Opened> = None;
        for _ in 0..=MAX_INTERPRETERS {
            let descriptor = interpreter.as_ref().map_or(descriptor, |opened| opened.0);
            let mut line: [u8; LINE_BYTES] = read_at(descriptor, 0);
            if !line.starts_with(b"#!") {
                return line.starts_with(b"\x7fELF\x02") && loader_of(descriptor) == Some(self.loader);
            }
            line.iter_mut().filter(|byte| b" \t\n".contains(byte)).for_each(|byte| *byte = 0);
            let start = 2 + line[2..].iter().take_while(|byte| **byte == 0).count();
            interpreter = CStr::from_bytes_until_nul(&line[start..]).ok().and_then(Opened::new);
            if interpreter.is_none() {
                break;
            }
        }
        false
    }
}

fn loader_of(descriptor: i64) -> Option<Identity> {
    let header: libc::Elf64_Ehdr = read_at(descriptor, 0);
    let segment = |number: u16| -> libc::Elf64_Phdr {
        read_at(descriptor, header.e_phoff.wrapping_add(u64::from(number) * u64::from(header.e_phentsize)))
    };
    let named = (0..header.e_phnum).map(segment).find(|segment| segment.p_type == libc::PT_INTERP)?;
    identity(CStr::from_bytes_until_nul(&read_at::<[u8; LINE_BYTES]>(descriptor, named.p_offset)).ok()?)
}

/// Whether the launcher of the session at this address is still there, and can be reached.
pub fn is_session_open(address: &[u8]) -> bool {
    let Some(space) = address.iter().position(|byte| *byte == b' ').filter(|space| *space < NAME_BYTES) else {
        return false;
    };
    let (mut path, mut target) = ([0u8; NAME_BYTES], [0u8; NAME_BYTES]);
    path[..space].copy_from_slice(&address[..space]);
    let Ok(path) = CStr::from_bytes_until_nul(&path) else { return false };
    // SAFETY: the path is a C string, and the kernel writes within a local.
    unsafe { libc::syscall(libc::SYS_readlink, path.as_ptr(), target.as_mut_ptr(), target.len()) };
    let is_end = |byte: &u8| *byte == b' ';
    let name = address[space + 1..].split(is_end).next();
    target.strip_prefix(b"/memfd:").is_some_and(|found| found.split(is_end).next() == name)
}
