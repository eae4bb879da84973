//! `outboard trace`: runs a program unaided, and writes its flow.

use crate::agent_file::AgentImage;
use crate::error::Error;
use crate::launch::Launch;
use crate::options::Invocation;
use crate::program::Program;
use crate::publish::publish;
use crate::user_files::file_checksum;
use outboard_cache::{self as cache, LAST_FLOW};
use outboard_flow::Flow;
use outboard_supervise::exit_like;
use outboard_user_io::{Destination, complain};
use outboard_worker_api::Mode;
use std::convert::Infallible;
use std::path::{Path, PathBuf};

fn data_folder(output: &Path) -> Result<PathBuf, Error> {
    let folder = output.with_added_extension("data");
    let made = std::fs::create_dir_all(&folder).and_then(|()| std::path::absolute(&folder));
    let folder = made.map_err(|source| Error::CannotMake { folder, source })?;
    remove_partial(&folder);
    Ok(folder)
}

fn remove_partial(folder: &Path) {
    let files = std::fs::read_dir(folder).into_iter().flatten().flatten().map(|entry| entry.path());
    files
        .filter(|path| path.extension().is_some_and(|ending| ending == "partial"))
        .for_each(|path| drop(std::fs::remove_file(path)));
}

/// Gives the samples of the flow's calls their names, as seen from the flow's folder, and removes the others.
fn name_samples(flow: &mut Flow, folder: &Path) {
    for (number, call) in flow.calls.iter_mut().enumerate() {
        let rename = |sample: &String| {
            let (argument, partial) = sample.split_once('=')?;
            let name = format!("call{}-{argument}.npy", number + 1);
            std::fs::copy(folder.join(partial), folder.join(&name)).ok()?;
            Some(format!("{argument}={}/{name}", folder.file_name()?.to_string_lossy()))
        };
        call.samples = call.samples.iter().filter_map(rename).collect();
    }
    remove_partial(folder);
}

/// The calls of the process that spent the most in them, and the loops of all.
fn merge(program: &Program, mut flows: Vec<Flow>) -> Flow {
    flows.sort_by(|a, b| a.milliseconds().total_cmp(&b.milliseconds()));
    let mut merged = flows.pop().unwrap_or_else(|| Flow::new(String::new()));
    for flow in flows {
        merged.loops.extend(
            flow.loops
                .into_iter()
                .filter(|nest| merged.loops.iter().all(|known| known.at != nest.at))
                .collect::<Vec<_>>(),
        );
        merged.checksums.extend(flow.checksums);
    }
    let real = std::fs::canonicalize(program.path()).unwrap_or(program.path().into());
    merged.program = real.file_name().unwrap_or_default().to_string_lossy().into();
    merged.checksums.extend(file_checksum(&real).map(|checksum| (merged.program.clone(), checksum)));
    merged
}

pub fn trace(
    Invocation { options, command }: &Invocation,
    output: Option<&Path>,
    keeps_data: bool,
    agent: AgentImage,
) -> Result<Infallible, Error> {
    let program = Program::find(command)?;
    let [report_file, flow_file] =
        [options.report.as_deref(), output].map(|path| path.map(Destination::open).transpose());
    let (report_file, flow_file) = (report_file?, flow_file?);
    let folder = output.filter(|_| keeps_data).map(data_folder).transpose()?;
    let mode = Mode::Trace(folder.clone().map(Into::into));
    let launch = Launch { program: &program, options, mode: &mode, agent, added_filters: 0 };
    let (status, mut report) = launch.start(program.command(), || ())?.finish(true);
    let mut flow = merge(&program, std::mem::take(&mut report.flows));
    drop(program);
    folder.iter().for_each(|folder| name_samples(&mut flow, folder));
    publish(&report, options, report_file, !options.quiet);
    let _ =
        cache::private_folder().map(|folder| cache::write_whole(&folder.join(LAST_FLOW), flow.to_toml().as_bytes()));
    match flow_file.map(|file| file.write_text(&flow.to_toml())).zip(output) {
        Some((Err(why), _)) => complain(why),
        Some((_, path)) if !options.quiet => {
            complain(format!("wrote {} calls and {} loops to {}", flow.calls.len(), flow.loops.len(), path.display()))
        }
        _ => {}
    }
    exit_like(status)
}
