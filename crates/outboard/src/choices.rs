//! The user's catalogue files and flow file. The launcher reads and checks them before the start, and hands their
//! contents to the worker, so that they may change or go meanwhile.

use crate::options::Options;
use crate::text_file::read_text;
use crate::worker::Library;
use outboard_catalog::Catalogue;
use outboard_engine_fpga::Custom;
use outboard_flow::Flow;
use outboard_lift::Nest;
use outboard_planner::Placement;
use serde::{Deserialize, Serialize};
use std::path::{Path, PathBuf};
use xxhash_rust::xxh3::xxh3_128;

/// It is passed on as an argument, with its escapes.
const MAX_VERILOG_BYTES: usize = 60 << 10;

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Choices {
    catalogues: Vec<String>,
    /// Its `kernel` fields hold the kernels' texts.
    pub flow: Option<Flow>,
    /// The modules that the flow names.
    pub customs: Vec<Custom>,
}

pub fn checksum(contents: u128) -> String {
    format!("{contents:032x}")
}

pub fn file_checksum(path: &Path) -> Option<String> {
    std::fs::read(path).ok().map(|bytes| checksum(xxh3_128(&bytes)))
}

fn standing_catalogues() -> Vec<PathBuf> {
    let folder = crate::options::config_folder().map(|config| config.join("catalogue"));
    let files = folder
        .and_then(|folder| std::fs::read_dir(folder).ok())
        .into_iter()
        .flatten()
        .flatten()
        .map(|entry| entry.path());
    let mut files: Vec<PathBuf> =
        files.filter(|path| path.extension().is_some_and(|ending| ending == "toml")).collect();
    files.sort();
    files
}

impl Choices {
    /// `executable` is the program's file, which a flow must have been made for.
    pub fn load(options: &Options, executable: &Path) -> Result<Choices, String> {
        let (mut choices, paths) = (Choices::default(), [standing_catalogues(), options.catalogue.clone()].concat());
        if paths.is_empty() && options.flow.is_none() {
            return Ok(choices);
        }
        let mut catalogue = Catalogue::built_in();
        for path in paths {
            let (known, explain) = (catalogue.entries.clone(), |why: String| format!("{}: {why}", path.display()));
            let text = read_text(&path).map_err(explain)?;
            catalogue.add(&text).map_err(explain)?;
            for entry in catalogue.entries.iter().filter(|entry| known.iter().all(|other| other.kernel != entry.kernel))
            {
                entry
                    .kernel
                    .iter()
                    .try_for_each(|source| check_kernel(entry, source))
                    .map_err(|why| explain(format!("in the kernel of `{}`, {why}", entry.name)))?;
            }
            choices.catalogues.push(text);
        }
        let load = |path: &PathBuf| {
            load_flow(path, &catalogue, executable).map_err(|why| format!("{}: {why}", path.display()))
        };
        if let Some((flow, customs)) = options.flow.as_ref().map(load).transpose()? {
            (choices.flow, choices.customs) = (Some(flow), customs);
        }
        Ok(choices)
    }

    pub fn catalogue(&self) -> Catalogue {
        let mut catalogue = Catalogue::built_in();
        self.catalogues.iter().for_each(|text| drop(catalogue.add(text)));
        catalogue
    }

    /// The flow, if it was made for this very module.
    pub fn flow_for(&self, library: &Library) -> Option<&Flow> {
        self.flow.as_ref().filter(|flow| {
            flow.checksums.get(library.short_name()).is_some_and(|known| *known == checksum(library.contents()))
        })
    }

    /// Where the flow puts this loop, or one that it is in or around.
    pub fn loop_placement(&self, library: &Library, nest: &Nest) -> Placement {
        let around = || library.nests_around(nest.header).unwrap_or_default();
        let concerns = |(module, offset): (&str, u64)| {
            module == library.short_name()
                && (nest.contains(offset) || around().iter().any(|outer| outer.header == offset))
        };
        let placed =
            self.flow_for(library).into_iter().flat_map(|flow| &flow.loops).filter(|own| own.run != Placement::Auto);
        let placements = placed.filter(|own| own.place().is_some_and(concerns)).map(|own| own.run);
        placements.max_by_key(|run| *run == Placement::Original).unwrap_or_default()
    }
}

/// A kernel for images is proved in bounds later, once its sizes are known.
fn check_kernel(entry: &outboard_catalog::Entry, source: &str) -> Result<(), String> {
    entry.check_kernel(source)?.iter().try_for_each(outboard_poly::verify)
}

fn load_flow(path: &Path, catalogue: &Catalogue, executable: &Path) -> Result<(Flow, Vec<Custom>), String> {
    let text = read_text(path)?;
    let mut flow = Flow::parse(&text)?;
    if file_checksum(executable).is_some_and(|own| flow.checksums.get(&flow.program) != Some(&own)) {
        let problem = format!(
            "it was made for another binary than {}; trace this one with `outboard trace -o`",
            executable.display()
        );
        return Err(Flow::at_checksum(&text, &flow.program, &problem));
    }
    for (number, call) in flow.calls.iter_mut().enumerate() {
        let at = |key: &str, problem: String| Flow::at_call(&text, number, key, &problem);
        let entry = catalogue.entries.iter().find(|entry| entry.name == call.function);
        let entry = entry.ok_or_else(|| {
            at("function", format!("the catalogue has no function `{:.60}`; add yours with --catalogue", call.function))
        })?;
        let is_pure = entry.role == outboard_contract::Role::Pure;
        if let Some(name) = call.kernel.take() {
            let source =
                read_text(&path.with_file_name(&name)).and_then(|source| check_kernel(entry, &source).map(|()| source));
            call.kernel = Some(source.map_err(|why| at("kernel", format!("{name}: {why}")))?);
        }
        if !is_pure && call.kernel.is_some()
            || !matches!(call.run, Placement::Auto | Placement::Original)
                && call.kernel.is_none()
                && entry.kernel.is_none()
        {
            return Err(at(
                if call.kernel.is_some() { "kernel" } else { "run" },
                format!("`{}` has no kernel, and can only run the original", entry.name),
            ));
        }
        if call.stage.is_some() && !(is_pure && entry.takes_images()) {
            return Err(at(
                "stage",
                format!("`{}` cannot be run ahead; only functions from images to images can", entry.name),
            ));
        }
    }
    load_customs(path, &text, &flow).map(|customs| (flow, customs))
}

/// Reads the Verilog that a flow names. `text` is the flow's own.
pub fn load_customs(path: &Path, text: &str, flow: &Flow) -> Result<Vec<Custom>, String> {
    let mut customs: Vec<Custom> = Vec::new();
    for (number, verilog) in
        flow.calls.iter().enumerate().filter_map(|(number, call)| Some((number, call.verilog.as_ref()?)))
    {
        let at = |problem: String| Flow::at_call(text, number, "verilog", &format!("{:.80}: {problem}", verilog.file));
        let custom =
            Custom::new(verilog.module(), read_text(&path.with_file_name(&verilog.file)).map_err(at)?, verilog.latency)
                .map_err(at)?;
        match customs.iter().find(|known| known.module == custom.module) {
            Some(known) if *known != custom => {
                return Err(at("another call has another module or latency under that name".into()));
            }
            Some(_) => {}
            None => customs.push(custom),
        }
        if customs.iter().map(|custom| custom.text.len()).sum::<usize>() > MAX_VERILOG_BYTES {
            return Err(at(format!("a flow's Verilog may have {} KiB in all", MAX_VERILOG_BYTES >> 10)));
        }
    }
    Ok(customs)
}
