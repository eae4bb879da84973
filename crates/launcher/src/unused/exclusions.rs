//! Tells a name of code that was never hot from a name of nothing.

use crate::program::executable_behind;
use object::Endianness;
use object::read::elf::{ElfFile64, ProgramHeader};
use outboard_names::{Kind, ModuleFile, Name};
use outboard_os::FileView;
use outboard_worker_api::uses::Uses;
use std::collections::BTreeSet;
use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

/// The libraries that the executable starts with, as its own loader lists them. That runs none of their code.
fn libraries_of(executable: &Path) -> Option<Vec<PathBuf>> {
    let view = FileView::open(executable).ok()?;
    let elf = ElfFile64::<Endianness>::parse(view.as_ref()).ok()?;
    let loader = elf.elf_program_headers().iter().find_map(|own| own.interpreter(elf.endian(), elf.data()).ok()?)?;
    let mut command = Command::new(OsStr::from_bytes(loader));
    // Unlike `--list` alone, the variable has it go on past a library that is missing.
    command.env("LD_TRACE_LOADED_OBJECTS", "1").arg("--list").arg(executable).stdin(Stdio::null());
    let listing = command.output().ok()?.stdout;
    let path = |line: &[u8]| {
        let start = line.windows(4).position(|own| own == b" => ").map_or(0, |at| at + 4);
        let end = line.windows(4).rposition(|own| own == b" (0x")?;
        std::fs::canonicalize(OsStr::from_bytes(line.get(start..end)?.trim_ascii_start())).ok()
    };
    Some(listing.split(|byte| *byte == b'\n').filter_map(path).collect())
}

/// The program's own file comes first.
fn modules(uses: &[&Uses], executable: Option<&Path>, known: &[PathBuf]) -> Vec<PathBuf> {
    let mut others: BTreeSet<PathBuf> = uses.iter().flat_map(|uses| &uses.modules).map(PathBuf::from).collect();
    others.extend(known.iter().cloned());
    // A short program never meets the worker.
    if let Some(executable) = executable.filter(|own| !others.remove(*own)) {
        others.extend(libraries_of(executable).unwrap_or_default());
    }
    executable.map(PathBuf::from).into_iter().chain(others).collect()
}

fn file_name(path: &Path) -> String {
    path.file_name().unwrap_or_default().to_string_lossy().into()
}

fn explain(name: &Name, files: &[(&PathBuf, ModuleFile)]) -> String {
    let search = |find: &dyn Fn(&ModuleFile) -> Option<Kind>| {
        files.iter().find_map(|(path, file)| Some((find(file)?, file_name(path))))
    };
    let cold = "but none of its loops or library calls was hot";
    match search(&|file| file.find(name)).or_else(|| search(&|file| file.find_in_debug_info(name))) {
        Some((Kind::Module, module)) => format!("changed nothing: {module} was loaded, {cold}"),
        Some((Kind::Function, module)) => format!("changed nothing: {module} has that function, {cold}"),
        Some((Kind::Line, module)) => format!("changed nothing: {module} has that line, {cold}"),
        Some((Kind::Region, module)) => format!("changed nothing: no hot loop or library call of {module} is there"),
        None => {
            let lack = match files.first() {
                _ if name.region().is_some() => String::new(),
                Some(_) if name.text().contains(':') && name.may_be_line() => "; lines need a build with -g".into(),
                Some((path, file)) if !file.has_symbol_table() && !name.text().contains(".so") => {
                    format!("; {} is stripped, so most of its functions have no names", file_name(path))
                }
                _ => String::new(),
            };
            format!(
                "matched nothing: no module, function, line or region has that name in the program, its libraries \
                 or its busy children{lack}"
            )
        }
    }
}

/// `known` are modules of the program that the worker may not have seen.
pub fn unmatched(names: &[String], uses: &[&Uses], executable: &Path, known: &[PathBuf]) -> Vec<String> {
    let is_unmatched =
        |at: &usize| !uses.iter().any(|uses| uses.exclusions.contains(at)) && !names[..*at].contains(&names[*at]);
    let unmatched: Vec<&String> = (0..names.len()).filter(is_unmatched).map(|at| &names[at]).collect();
    if unmatched.is_empty() {
        return Vec::new();
    }
    let executable = executable_behind(executable).and_then(|path| std::fs::canonicalize(path).ok());
    let paths = modules(uses, executable.as_deref(), known);
    let views: Vec<_> = paths.iter().filter_map(|path| Some((path, FileView::open(path).ok()?))).collect();
    let files: Vec<_> =
        views.iter().filter_map(|(path, view)| Some((*path, ModuleFile::parse(path, view.as_ref())?))).collect();
    unmatched.into_iter().map(|text| format!("{text} {}", explain(&Name::new(text), &files))).collect()
}
