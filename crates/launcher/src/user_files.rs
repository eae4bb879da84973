//! Reads and checks the user's catalogue files and flow file, before the program starts.

use crate::options::Options;
use outboard_catalog::{Catalogue, Entry};
use outboard_contract::Role;
use outboard_engine_fpga::Custom;
use outboard_flow::{Call, Flow};
use outboard_planner::Placement;
use outboard_user_io::environment::config_folder;
use outboard_user_io::{AnyError, InFile, read_text, read_with};
use outboard_worker_api::{UserFiles, checksum};
use std::path::{Path, PathBuf};
use xxhash_rust::xxh3::xxh3_128;

#[derive(Default)]
pub struct Loaded {
    pub files: UserFiles,
    /// The Verilog modules that the flow names.
    pub customs: Vec<Custom>,
}

#[derive(Debug, thiserror::Error)]
enum Invalid {
    #[error("in the kernel of `{function}`, {source}")]
    CatalogueKernel { function: String, source: AnyError },
    #[error("it was made for another binary than {}; trace this one with `outboard trace -o`", .0.display())]
    OtherBinary(PathBuf),
    #[error("the catalogue has no function `{0:.60}`; add yours with --catalogue")]
    UnknownFunction(String),
    #[error("{file}: {source}")]
    KernelFile { file: String, source: AnyError },
    #[error("`{0}` has no kernel, and can only run the original")]
    NoKernel(String),
    #[error("`{0}` cannot be run ahead; only functions from images to images can")]
    NoStage(String),
}

pub fn file_checksum(path: &Path) -> Option<String> {
    std::fs::read(path).ok().map(|bytes| checksum(xxh3_128(&bytes)))
}

/// Those in the config folder, which every run reads.
fn standing_catalogues() -> Vec<PathBuf> {
    let entries = config_folder().and_then(|config| std::fs::read_dir(config.join("catalogue")).ok());
    let paths = entries.into_iter().flatten().flatten().map(|entry| entry.path());
    let mut files: Vec<PathBuf> =
        paths.filter(|path| path.extension().is_some_and(|ending| ending == "toml")).collect();
    files.sort();
    files
}

impl Loaded {
    /// `executable` is the program's file, which a flow must have been made for.
    pub fn read(options: &Options, executable: &Path) -> Result<Loaded, InFile> {
        let (mut loaded, paths) = (Loaded::default(), [standing_catalogues(), options.catalogue.clone()].concat());
        if paths.is_empty() && options.flow.is_none() {
            return Ok(loaded);
        }
        let mut catalogue = Catalogue::built_in();
        for path in paths {
            let text = read_with(&path, |text| extend(&mut catalogue, text).map(|()| text.to_owned()))?;
            loaded.files.catalogues.push(text);
        }
        if let Some(path) = &options.flow {
            read_with(path, |text| -> Result<(), AnyError> {
                let flow = loaded.files.flow.insert(parse_flow(path, text, &catalogue, executable)?);
                loaded.customs = outboard_engines::load_customs(path, text, flow)?;
                Ok(())
            })?;
        }
        Ok(loaded)
    }
}

fn extend(catalogue: &mut Catalogue, text: &str) -> Result<(), AnyError> {
    let known = catalogue.entries.clone();
    catalogue.add(text)?;
    for entry in catalogue.entries.iter().filter(|entry| known.iter().all(|other| other.kernel != entry.kernel)) {
        let checked = entry.kernel.iter().try_for_each(|source| check_kernel(entry, source));
        checked.map_err(|source| Invalid::CatalogueKernel { function: entry.name.clone(), source })?;
    }
    Ok(())
}

/// A kernel for images is proved in bounds later, once its sizes are known.
fn check_kernel(entry: &Entry, source: &str) -> Result<(), AnyError> {
    Ok(entry.check_kernel(source)?.iter().try_for_each(outboard_poly::prove_safe)?)
}

fn parse_flow(path: &Path, text: &str, catalogue: &Catalogue, executable: &Path) -> Result<Flow, AnyError> {
    let mut flow = Flow::parse(text)?;
    if file_checksum(executable).is_some_and(|own| flow.checksums.get(&flow.program) != Some(&own)) {
        return Err(Flow::at_checksum(text, &flow.program, Invalid::OtherBinary(executable.into())).into());
    }
    for (number, call) in flow.calls.iter_mut().enumerate() {
        resolve_call(call, path, catalogue).map_err(|(key, why)| Flow::at_call(text, number, key, why))?;
    }
    Ok(flow)
}

/// Replaces the name of the call's kernel with its text. The error comes with the key that is at fault.
fn resolve_call(call: &mut Call, flow_path: &Path, catalogue: &Catalogue) -> Result<(), (&'static str, Invalid)> {
    let entry = catalogue.entries.iter().find(|entry| entry.name == call.function);
    let entry = entry.ok_or_else(|| ("function", Invalid::UnknownFunction(call.function.clone())))?;
    let is_pure = entry.role == Role::Pure;
    if let Some(file) = call.kernel.take() {
        let read = || -> Result<String, AnyError> {
            let source = read_text(&flow_path.with_file_name(&file))?;
            check_kernel(entry, &source).map(|()| source)
        };
        call.kernel = Some(read().map_err(|source| ("kernel", Invalid::KernelFile { file, source }))?);
        if !is_pure {
            return Err(("kernel", Invalid::NoKernel(entry.name.clone())));
        }
    }
    if matches!(call.run, Placement::On(_)) && call.kernel.is_none() && entry.kernel.is_none() {
        return Err(("run", Invalid::NoKernel(entry.name.clone())));
    }
    if call.stage.is_some() && !(is_pure && entry.takes_images()) {
        return Err(("stage", Invalid::NoStage(entry.name.clone())));
    }
    Ok(())
}
