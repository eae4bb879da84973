//! The system calls that can change a file, and what their arguments mean.

use crate::caller::{Caller, LastLink};
use crate::change::Change;
use libc::{AT_FDCWD, O_CREAT, O_EXCL, O_NOFOLLOW, O_RDWR, O_TRUNC, O_WRONLY};
use std::io;
use std::path::PathBuf;

pub const X86_64: u32 = 0xc000_003e;
pub const I386: u32 = 0x4000_0003;
pub const WRITING_FLAGS: i32 = O_WRONLY | O_RDWR | O_CREAT | O_TRUNC;

/// The positions of the arguments that name a file.
#[derive(Clone, Copy)]
pub enum Operand {
    Path(usize),
    /// A folder's descriptor, with the path after it.
    At(usize),
    Descriptor(usize),
}

/// Each number is the position of an argument.
#[derive(Clone, Copy)]
pub enum Meaning {
    Open { file: Operand, flags: usize },
    Creat,
    Openat2,
    Adjust { file: Operand, flags: Option<usize> },
    Create(Operand),
    Bind,
    Remove(Operand),
    Link { existing: Operand, new: Operand, flags: Option<usize> },
    Rename { from: Operand, to: Operand, flags: Option<usize> },
}

use Meaning::*;
use Operand::*;

pub struct Call {
    x86_64: i64,
    i386: &'static [u32],
    meaning: Meaning,
}

const fn call(x86_64: i64, i386: &'static [u32], meaning: Meaning) -> Call {
    Call { x86_64, i386, meaning }
}

const CALLS: &[Call] = &[
    call(libc::SYS_openat, &[295], Open { file: At(0), flags: 2 }),
    call(libc::SYS_open, &[5], Open { file: Path(0), flags: 1 }),
    call(libc::SYS_creat, &[8], Creat),
    call(libc::SYS_openat2, &[437], Openat2),
    call(libc::SYS_truncate, &[92, 193], Adjust { file: Path(0), flags: None }),
    call(libc::SYS_chmod, &[15], Adjust { file: Path(0), flags: None }),
    call(libc::SYS_fchmod, &[94], Adjust { file: Descriptor(0), flags: None }),
    call(libc::SYS_fchmodat, &[306], Adjust { file: At(0), flags: None }),
    call(libc::SYS_fchmodat2, &[452], Adjust { file: At(0), flags: Some(3) }),
    call(libc::SYS_utime, &[30], Adjust { file: Path(0), flags: None }),
    call(libc::SYS_utimes, &[271], Adjust { file: Path(0), flags: None }),
    call(libc::SYS_futimesat, &[299], Adjust { file: At(0), flags: None }),
    call(libc::SYS_utimensat, &[320, 412], Adjust { file: At(0), flags: Some(3) }),
    call(libc::SYS_mkdir, &[39], Create(Path(0))),
    call(libc::SYS_mkdirat, &[296], Create(At(0))),
    call(libc::SYS_mknod, &[14], Create(Path(0))),
    call(libc::SYS_mknodat, &[297], Create(At(0))),
    call(libc::SYS_symlink, &[83], Create(Path(1))),
    call(libc::SYS_symlinkat, &[304], Create(At(1))),
    call(libc::SYS_bind, &[361], Bind),
    call(libc::SYS_unlink, &[10], Remove(Path(0))),
    call(libc::SYS_unlinkat, &[301], Remove(At(0))),
    call(libc::SYS_rmdir, &[40], Remove(Path(0))),
    call(libc::SYS_link, &[9], Link { existing: Path(0), new: Path(1), flags: None }),
    call(libc::SYS_linkat, &[303], Link { existing: At(0), new: At(2), flags: Some(4) }),
    call(libc::SYS_rename, &[38], Rename { from: Path(0), to: Path(1), flags: None }),
    call(libc::SYS_renameat, &[302], Rename { from: At(0), to: At(2), flags: None }),
    call(libc::SYS_renameat2, &[353], Rename { from: At(0), to: At(2), flags: Some(4) }),
];

/// The number and meaning of each call.
pub fn of_architecture(architecture: u32) -> Vec<(u32, Meaning)> {
    let numbers = |call: &Call| if architecture == I386 { call.i386.to_vec() } else { vec![call.x86_64 as u32] };
    CALLS.iter().flat_map(|call| numbers(call).into_iter().map(|number| (number, call.meaning))).collect()
}

/// One call that a thread is held up in.
pub struct HeldCall<'c> {
    pub caller: &'c Caller,
    pub data: &'c libc::seccomp_data,
}

impl HeldCall<'_> {
    /// It is `None` if the call cannot change a file that has a name.
    pub fn change(&self) -> io::Result<Option<Change>> {
        let is_this = |call: &&Call| match self.data.arch {
            I386 => call.i386.contains(&(self.data.nr as u32)),
            _ => call.x86_64 == i64::from(self.data.nr),
        };
        let Some(call) = CALLS.iter().find(is_this) else { return Ok(None) };
        let arguments = &self.data.args;
        let has = |flags: Option<usize>, flag: i32| flags.is_some_and(|at| arguments[at] as i32 & flag != 0);
        Ok(match call.meaning {
            Open { file, flags } => self.opening(file, arguments[flags] as i32)?,
            Creat => self.opening(Path(0), O_WRONLY | O_CREAT)?,
            Openat2 => {
                // Its `open_how` starts with the flags.
                let how = self.caller.bytes(arguments[2], size_of::<i32>())?;
                self.opening(At(0), how.try_into().map_or(0, i32::from_le_bytes))?
            }
            Adjust { file, flags } => {
                self.path(file, LastLink::followed_if(!has(flags, libc::AT_SYMLINK_NOFOLLOW)))?.map(Change::Adjust)
            }
            Create(file) => self.path(file, LastLink::Kept)?.map(Change::Create),
            Bind => self.socket_path()?.map(Change::Create),
            Remove(file) => self.path(file, LastLink::Kept)?.map(Change::Remove),
            Link { existing, new, flags } => {
                let existing = self.path(existing, LastLink::followed_if(has(flags, libc::AT_SYMLINK_FOLLOW)))?;
                self.path(new, LastLink::Kept)?.map(|new| Change::Link { existing, new })
            }
            Rename { from, to, flags } => {
                let both = self.path(from, LastLink::Kept)?.zip(self.path(to, LastLink::Kept)?);
                let may_replace = !has(flags, libc::RENAME_NOREPLACE as i32);
                match has(flags, libc::RENAME_EXCHANGE as i32) {
                    true => both.map(|paths| Change::Exchange(paths.into())),
                    false => both.map(|(from, to)| Change::Rename { from, to, may_replace }),
                }
            }
        })
    }

    fn opening(&self, file: Operand, flags: i32) -> io::Result<Option<Change>> {
        if flags & WRITING_FLAGS == 0 {
            return Ok(None);
        }
        let may_create = flags & O_CREAT != 0;
        let must_create = may_create && flags & O_EXCL != 0;
        let path = self.path(file, LastLink::followed_if(!must_create && flags & O_NOFOLLOW == 0))?;
        Ok(path.map(|path| Change::Open { path, may_create, must_create }))
    }

    fn socket_path(&self) -> io::Result<Option<PathBuf>> {
        let len = (self.data.args[2] as u32 as usize).min(size_of::<libc::sockaddr_un>());
        let address = self.caller.bytes(self.data.args[1], len)?;
        let name = address.strip_prefix(&(libc::AF_UNIX as u16).to_le_bytes());
        match name.and_then(|name| name.split(|byte| *byte == 0).next()) {
            // An abstract socket's name starts with a zero.
            None | Some([]) => Ok(None),
            Some(name) => self.caller.resolve(AT_FDCWD, name, LastLink::Kept),
        }
    }

    fn path(&self, operand: Operand, last_link: LastLink) -> io::Result<Option<PathBuf>> {
        let arguments = &self.data.args;
        let (folder, address) = match operand {
            Path(at) => (AT_FDCWD, arguments[at]),
            At(at) => (arguments[at] as i32, arguments[at + 1]),
            Descriptor(at) => (arguments[at] as i32, 0),
        };
        let name = if address == 0 { Vec::new() } else { self.caller.string(address)? };
        if name.is_empty() && folder == AT_FDCWD {
            return Ok(None);
        }
        self.caller.resolve(folder, &name, last_link)
    }
}
