//! Reads a held thread's memory, and resolves paths as the kernel will for that thread.

use std::ffi::{OsStr, OsString};
use std::fs;
use std::io::{self, ErrorKind};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::{FileExt, MetadataExt};
use std::path::{Component, Path, PathBuf};

const PAGE_BYTES: u64 = 4096;
/// The kernel's `MAXSYMLINKS`.
const MAX_LINKS: usize = 40;

/// What happens to a symbolic link at the end of a path.
#[derive(Clone, Copy, PartialEq)]
pub enum LastLink {
    Followed,
    Kept,
}

impl LastLink {
    pub fn followed_if(is_followed: bool) -> LastLink {
        if is_followed { LastLink::Followed } else { LastLink::Kept }
    }
}

pub struct Caller {
    pub thread: u32,
}

/// The last one comes first.
fn steps(path: &Path) -> impl Iterator<Item = OsString> {
    let named = path.components().filter(|part| matches!(part, Component::Normal(_) | Component::ParentDir));
    named.rev().map(|part| part.as_os_str().into())
}

/// Where a link such as `/proc/1/fd/3` leads. It is `None` for a pipe, or a file that has no name.
fn behind_proc_link(link: &Path) -> io::Result<Option<PathBuf>> {
    let (target, about) = match fs::read_link(link).and_then(|target| Ok((target, fs::metadata(link)?))) {
        Err(error) if error.kind() == ErrorKind::NotFound => return Ok(None),
        found => found?,
    };
    if !target.is_absolute() {
        Ok(None)
    } else if fs::metadata(&target).is_ok_and(|own| (own.dev(), own.ino()) == (about.dev(), about.ino())) {
        Ok(Some(target))
    } else if target.as_os_str().as_bytes().ends_with(b" (deleted)") {
        Ok(None)
    } else {
        Err(io::Error::other("the thread has other mounts than this process"))
    }
}

impl Caller {
    fn in_proc(&self, name: &str) -> PathBuf {
        format!("/proc/{}/{name}", self.thread).into()
    }

    pub fn name(&self) -> String {
        String::from_utf8_lossy(fs::read(self.in_proc("comm")).unwrap_or_default().trim_ascii_end()).into()
    }

    /// There are none if the address is bad or the thread has died, since the call then does nothing.
    pub fn bytes(&self, address: u64, len: usize) -> io::Result<Vec<u8>> {
        let mut bytes = vec![0; len];
        let local = libc::iovec { iov_base: bytes.as_mut_ptr().cast(), iov_len: len };
        let remote = libc::iovec { iov_base: address as *mut _, iov_len: len };
        // SAFETY: the kernel writes within `bytes`, and checks the other process's address.
        let read = unsafe { libc::process_vm_readv(self.thread as i32, &raw const local, 1, &raw const remote, 1, 0) };
        let read = match (read, io::Error::last_os_error()) {
            (0.., _) => read as usize,
            (_, error) if error.raw_os_error() == Some(libc::ESRCH) => 0,
            // Memory that is mapped only for writing can be read all the same, though not by that call.
            (_, error) if error.raw_os_error() == Some(libc::EFAULT) => {
                fs::File::open(self.in_proc("mem")).and_then(|memory| memory.read_at(&mut bytes, address)).unwrap_or(0)
            }
            (_, error) => return Err(error),
        };
        bytes.truncate(read);
        Ok(bytes)
    }

    /// It is empty if the kernel will refuse it.
    pub fn string(&self, address: u64) -> io::Result<Vec<u8>> {
        let mut string = Vec::new();
        while string.len() < libc::PATH_MAX as usize {
            // The next page may not be mapped.
            let next = address.wrapping_add(string.len() as u64);
            let piece = self.bytes(next, (PAGE_BYTES - next % PAGE_BYTES) as usize)?;
            match piece.iter().position(|byte| *byte == 0) {
                Some(end) => return Ok([&string, &piece[..end]].concat()),
                None if piece.is_empty() => break,
                None => string.extend(piece),
            }
        }
        Ok(Vec::new())
    }

    /// The path by which this process reaches the same file, which need not exist. It is `None` if there is no way there.
    ///
    /// `canonicalize` would take `/dev/stdout` and `/proc/self` to mean this process.
    pub fn resolve(&self, folder: i32, name: &[u8], last_link: LastLink) -> io::Result<Option<PathBuf>> {
        let name = Path::new(OsStr::from_bytes(name));
        let Some(root) = behind_proc_link(&self.in_proc("root"))? else { return Ok(None) };
        let start = match folder {
            _ if name.is_absolute() => Some(root.clone()),
            libc::AT_FDCWD => behind_proc_link(&self.in_proc("cwd"))?,
            _ => behind_proc_link(&self.in_proc(&format!("fd/{folder}")))?,
        };
        let Some(mut reached) = start else { return Ok(None) };
        let (mut ahead, mut links): (Vec<OsString>, usize) = (steps(name).collect(), 0);
        while let Some(step) = ahead.pop() {
            if step == ".." {
                _ = reached != root && reached.pop();
                continue;
            }
            let is_own = reached == Path::new("/proc") && (step == "self" || step == "thread-self");
            reached.push(if is_own { self.thread.to_string().into() } else { step });
            if ahead.is_empty() && last_link == LastLink::Kept {
                break;
            }
            match fs::read_link(&reached) {
                // It is not a link.
                Err(error) if error.kind() == ErrorKind::InvalidInput => {}
                Err(error) if error.kind() == ErrorKind::NotFound && ahead.is_empty() => {}
                // A relative path may reach deeper than an absolute one can.
                Err(error) if reached.as_os_str().len() >= libc::PATH_MAX as usize => return Err(error),
                Err(_) => return Ok(None),
                Ok(_) if links == MAX_LINKS => return Ok(None),
                Ok(_) if reached.starts_with("/proc") => match behind_proc_link(&reached)? {
                    Some(target) => reached = target,
                    None => return Ok(None),
                },
                Ok(target) => {
                    links += 1;
                    reached.pop();
                    if target.is_absolute() {
                        reached.clone_from(&root);
                    }
                    ahead.extend(steps(&target));
                }
            }
        }
        Ok(Some(reached))
    }
}
