//! Why a program is not run, or runs unaided.

use outboard_engine_cpu::CompileError;
use outboard_user_io::{AnyError, CannotWrite, InFile, InvalidVariable};
use std::ffi::OsString;
use std::io;
use std::path::PathBuf;

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("cannot run `{}`: {why}", name.to_string_lossy().escape_debug())]
    CannotRun { name: OsString, why: Unrunnable },
    #[error("cannot attach to process {pid}: {source}")]
    CannotAttach { pid: i32, source: AnyError },
    #[error(transparent)]
    Variable(#[from] InvalidVariable),
    #[error(transparent)]
    File(#[from] InFile),
    #[error(transparent)]
    Write(#[from] CannotWrite),
    #[error(transparent)]
    Engines(#[from] outboard_engines::Error),
    #[error("cannot make {}: {source}", folder.display())]
    CannotMake { folder: PathBuf, source: io::Error },
    #[error("cannot keep the program's input and output in temporary files: {0}")]
    CannotCapture(io::Error),
    #[error(transparent)]
    Rewind(#[from] outboard_rewind::Error),
    #[error(
        "{0}. So the next run would not have the same start, and the files are as one run left them. Set TMPDIR to a \
         folder with more room, or pass --ignore-file or --no-files"
    )]
    NotRewound(outboard_rewind::Error),
    #[error("{source}. Some files are as they were before the run, and some as it left them. Copies of both are in {}", copies.display())]
    HalfRewound { source: outboard_rewind::Error, copies: PathBuf },
    #[error("some files are not as the first run left them: {source}. That run's are in {}", copies.display())]
    NotLeftAsAlone { source: outboard_rewind::Error, copies: PathBuf },
    #[error("cannot write to a temporary folder: {0}; check TMPDIR")]
    NoTemporaryFolder(io::Error),
    #[error(transparent)]
    NoLlvm(CompileError),
    #[error("linking LLVM IR needs `cc` (on Debian: sudo apt install gcc libc6-dev): {0}")]
    NoLinker(io::Error),
}

#[derive(Debug, thiserror::Error)]
pub enum Unrunnable {
    #[error("it is not on PATH; for the file here, write ./{}", .0.display())]
    NotOnPath(PathBuf),
    #[error("the interpreter that it names was not found")]
    NoInterpreter,
    #[error("no such program")]
    NotFound,
    #[error("it is a folder")]
    Folder,
    #[error("it is not executable (permission denied)")]
    NotExecutable,
    #[error("LLVM rejects it:\n{0}")]
    InvalidIr(CompileError),
    #[error("it does not link:\n{linker_output}")]
    DoesNotLink { linker_output: String },
    #[error(transparent)]
    Io(io::Error),
}

impl Error {
    /// What `env` would give, where it is the program that cannot be run.
    pub fn exit_status(&self) -> Option<u8> {
        let Error::CannotRun { why, .. } = self else { return None };
        Some(match why {
            Unrunnable::NotOnPath(_) | Unrunnable::NoInterpreter | Unrunnable::NotFound => 127,
            Unrunnable::Io(error) if error.kind() == io::ErrorKind::NotFound => 127,
            _ => 126,
        })
    }
}

/// Why the agent cannot work in a program. That is no reason not to run it.
#[derive(Debug, thiserror::Error)]
pub enum Obstacle {
    #[error("it is setuid or setgid, and the system loads no extra library into such programs")]
    SetId,
    #[error("it is a 32-bit program, and only 64-bit ones can be accelerated")]
    Elf32,
    #[error("it is not an x86-64 program")]
    OtherArchitecture,
    #[error("it is statically linked, so no library can be loaded into it; link it without -static")]
    Static,
    #[error("it uses the musl C library, and Outboard needs a build for glibc")]
    Musl,
    #[error(
        "it is built with a sanitiser, which keeps its own account of memory and threads; build it without -fsanitize"
    )]
    Sanitised,
    #[error("a seccomp filter forbids system calls that Outboard needs")]
    Sandboxed,
    #[error("there is no shared memory: {0}")]
    NoSharedMemory(io::Error),
    #[error("the agent could not be written to memory: {0}")]
    NoAgentFile(io::Error),
    #[error("the agent has no room for its address, which is a bug")]
    NoRoomForAddress,
    #[error("the worker could not start: {}: {source}", executable.display())]
    NoWorker { executable: PathBuf, source: io::Error },
}

impl Obstacle {
    /// The line for a report's `problems`.
    pub fn as_problem(&self) -> String {
        format!("the program ran unaided: {self}")
    }
}
