//! Finds the program to run, and sees whether the agent can be loaded into it.

use crate::error::{Error, Obstacle, Unrunnable};
use object::read::elf::{Dyn, ElfFile64, FileHeader, ProgramHeader};
use object::{Architecture, Endianness, FileKind, Object, ObjectSymbol, ReadCache};
use std::ffi::{OsStr, OsString};
use std::fs::{self, File};
use std::io::{ErrorKind, Read};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::MetadataExt;
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::Command;
use tempfile::TempDir;

const SET_ID_BITS: u32 = 0o6000;
/// A script may name another script, as deep as the kernel allows.
const MAX_INTERPRETERS: usize = 5;

pub struct Program {
    path: PathBuf,
    arguments: Vec<OsString>,
    /// Holds the executable that was made from LLVM IR.
    _built: Option<TempDir>,
}

impl Program {
    pub fn find(command: &[OsString]) -> Result<Program, Error> {
        let (name, arguments) = (Path::new(&command[0]), command.to_vec());
        if name.extension().is_some_and(|ending| ending == "ll" || ending == "bc") {
            let (built, path) = build(name)?;
            return Ok(Program { path, arguments, _built: Some(built) });
        }
        let folders = std::env::var_os("PATH").unwrap_or_else(|| "/bin:/usr/bin".into());
        let runnable = |path: &PathBuf| fs::metadata(path).is_ok_and(|file| file.is_file() && file.mode() & 0o111 != 0);
        let searched =
            std::env::split_paths(&folders).map(|folder| Path::new(".").join(folder).join(name)).find(runnable);
        let has_folder = command[0].as_encoded_bytes().contains(&b'/');
        Ok(Program { path: searched.filter(|_| !has_folder).unwrap_or(name.into()), arguments, _built: None })
    }

    pub fn path(&self) -> &Path {
        &self.path
    }

    pub fn command(&self) -> Command {
        let mut command = Command::new(&self.path);
        command.arg0(&self.arguments[0]).args(&self.arguments[1..]);
        command
    }

    pub fn cannot_start(&self, error: std::io::Error) -> Error {
        let name = Path::new(&self.arguments[0]);
        let is_bare = !self.arguments[0].as_encoded_bytes().contains(&b'/');
        let why = match error.kind() {
            ErrorKind::NotFound if is_bare && name.is_file() => Unrunnable::NotOnPath(name.into()),
            ErrorKind::NotFound if self.path.is_file() => Unrunnable::NoInterpreter,
            ErrorKind::NotFound => Unrunnable::NotFound,
            ErrorKind::PermissionDenied if self.path.is_dir() => Unrunnable::Folder,
            ErrorKind::PermissionDenied => Unrunnable::NotExecutable,
            _ => Unrunnable::Io(error),
        };
        Error::CannotRun { name: name.into(), why }
    }

    /// Why the program must run unaided. Its children must too, since it would not see whether they can load the agent.
    pub fn obstacle(&self) -> Option<Obstacle> {
        let file = File::open(executable_behind(&self.path)?).ok()?;
        let about = file.metadata().ok()?;
        let changes_user = about.mode() & 0o4000 != 0 && about.uid() != outboard_os::process::user_id();
        if changes_user || about.mode() & SET_ID_BITS == 0o2000 {
            return Some(Obstacle::SetId);
        }
        obstacle_in(file)
    }
}

/// The file itself, or the interpreter that runs it.
pub fn executable_behind(path: &Path) -> Option<PathBuf> {
    let scripts = std::iter::successors(Some(path.to_owned()), |path| interpreter_of(path));
    scripts.take(MAX_INTERPRETERS + 1).last().filter(|path| path.is_file())
}

/// The program that a script's first line names.
fn interpreter_of(script: &Path) -> Option<PathBuf> {
    let mut start = Vec::new();
    script.is_file().then(|| File::open(script))?.ok()?.take(256).read_to_end(&mut start).ok()?;
    let line = start.strip_prefix(b"#!")?.split(|byte| *byte == b'\n').next()?;
    let name = line.split(|byte| b" \t".contains(byte)).find(|word| !word.is_empty())?;
    Some(OsStr::from_bytes(name).into())
}

/// Why the agent cannot be loaded into this executable.
pub fn obstacle_in(file: File) -> Option<Obstacle> {
    let data = ReadCache::new(file);
    if FileKind::parse(&data).ok()? == FileKind::Elf32 {
        return Some(Obstacle::Elf32);
    }
    let elf = ElfFile64::<Endianness, _>::parse(&data).ok()?;
    if elf.architecture() != Architecture::X86_64 {
        return Some(Obstacle::OtherArchitecture);
    }
    let interpreter =
        elf.elf_program_headers().iter().find_map(|header| header.interpreter(elf.endian(), &data).ok()?);
    match interpreter {
        None => Some(Obstacle::Static),
        Some(path) if path.windows(4).any(|part| part == b"musl") => Some(Obstacle::Musl),
        Some(_) => is_sanitised(&elf).then_some(Obstacle::Sanitised),
    }
}

fn is_sanitised<'d>(elf: &ElfFile64<'d, Endianness, &'d ReadCache<File>>) -> bool {
    let (endian, data) = (elf.endian(), elf.data());
    let needs_runtime = || {
        let sections = elf.elf_header().sections(endian, data).ok()?;
        let (entries, strings) = sections.dynamic(endian, data).ok()??;
        let strings = sections.strings(endian, data, strings).ok()?;
        let mut names = entries
            .iter()
            .filter(|entry| entry.is_string(endian))
            .filter_map(|entry| strings.get(entry.val32(endian)?).ok());
        Some(names.any(|name| name.starts_with(b"libasan") || name.starts_with(b"libtsan")))
    };
    // Reading every name of a large program would delay its start, and a linked-in runtime has hundreds.
    let mut some = elf.dynamic_symbols().step_by(elf.elf_dynamic_symbol_table().len() / 64 + 1);
    needs_runtime() == Some(true)
        || some.any(|symbol| {
            symbol.name().is_ok_and(|name| name.starts_with("__interceptor_") || name.starts_with("__sanitizer_"))
        })
}

/// Compiles LLVM IR to a native program, which then takes the same path as any other.
fn build(source: &Path) -> Result<(TempDir, PathBuf), Error> {
    let unrunnable = |why| Error::CannotRun { name: source.into(), why };
    let text = fs::read(source).map_err(Unrunnable::Io).map_err(unrunnable)?;
    outboard_engine_cpu::load_llvm().map_err(Error::NoLlvm)?;
    let text = text.strip_prefix("\u{feff}".as_bytes()).unwrap_or(&text);
    let object = outboard_engine_cpu::compile_program(text, &source.to_string_lossy())
        .map_err(|why| unrunnable(Unrunnable::InvalidIr(why)))?;
    let folder = tempfile::Builder::new().prefix("outboard").tempdir().map_err(Error::NoTemporaryFolder)?;
    let (input, output) = (folder.path().join("input.o"), folder.path().join(source.file_stem().unwrap_or_default()));
    fs::write(&input, object).map_err(Error::NoTemporaryFolder)?;
    let link = |libraries: &[&str]| Command::new("cc").arg(&input).arg("-o").arg(&output).args(libraries).output();
    let linked = link(&["-lm"]).map_err(Error::NoLinker)?;
    if !linked.status.success() && !link(&["-lstdc++", "-lm"]).is_ok_and(|again| again.status.success()) {
        let linker_output = String::from_utf8_lossy(&linked.stderr).trim_end().into();
        return Err(unrunnable(Unrunnable::DoesNotLink { linker_output }));
    }
    Ok((folder, output))
}
