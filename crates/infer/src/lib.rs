//! `outboard infer`: runs a network on a list of inputs, with its layers spread over the engines.
#![forbid(unsafe_code)]

mod designs;
mod energy;
mod job;
mod options;
mod outputs;
mod parts;
mod pipeline;
mod place;
mod planner;
mod progress;
mod report;
mod stations;

pub use designs::{cells, subjects};
pub use options::{Inference, Setup};

use energy::Power;
use job::Job;
use options::Precision;
use outboard_planner::Engine;
use outboard_user_io::{AnyError, Destination};
use outputs::Outputs;
use progress::Progress;
use stations::Stations;
use std::io::Write;
use std::path::Path;

fn labels(path: &Path, inputs: usize) -> Result<Vec<i64>, String> {
    match outboard_dataset::read_labels(path)? {
        labels if labels.len() == inputs => Ok(labels),
        labels => Err(format!("{}: it has {} labels, and there are {inputs} inputs", path.display(), labels.len())),
    }
}

pub fn infer(options: &Inference) -> Result<(), AnyError> {
    let (job, setup) = (Job::open(&options.model, &options.inputs, &options.setup)?, &options.setup);
    let (count, power) = (job.samples.count(), Power::read(&options.device, &options.fpga.board()?)?);
    let labels = options.labels.as_deref().map(|path| labels(path, count)).transpose()?;
    let output_file = options.output.as_deref().map(Destination::open).transpose()?;
    let report_file = options.report.as_deref().map(Destination::open).transpose()?;

    let mut stations = Stations::new(setup, Some(options.fpga.settings(&[])?))?;
    let progress = Progress::new("inferring", count, options.quiet);
    let plan = job.planned(setup, &mut stations)?;
    if options.fpga.link.is_some() && !plan.places.contains(&Engine::Fpga) {
        return Err("--link is for layers on the FPGA: add --place Gemm=fpga".to_owned().into());
    }
    plan.places.iter().try_for_each(|place| stations.connect(*place))?;
    let (outputs, timing) = Outputs::compute(&job, &plan, &stations, progress)?;
    let mut report = report::report(&job, &plan, &stations, &timing, &power);
    if setup.precision == Precision::Fix16 && (!options.quiet || report_file.is_some()) {
        let (plan, progress) =
            (job.reference(&job.network.outputs, &stations)?, Progress::new("comparing", count, options.quiet));
        let float = Outputs::compute(&job, &plan, &stations, progress)?.0;
        report.fixed_point = Some(outputs.deviation_from(&float, labels.as_deref()));
    }

    if let Some(file) = output_file {
        file.write_bytes(&outputs.to_npy())?;
    } else {
        let line = |(number, (class, score))| format!("{}\t{class}\t{score:.4}\n", job.samples.name(number));
        outboard_user_io::print(&outputs.classes().into_iter().enumerate().map(line).collect::<String>());
    }
    if let Some(correct) = labels.map(|labels| outputs.correct(&labels)) {
        let accuracy = *report.accuracy.insert(correct as f64 / count as f64);
        outboard_user_io::print(&format!("accuracy: {:.2}% ({correct} of {count})\n", 100.0 * accuracy));
    }
    if let Some(file) = report_file {
        report.model = options.model.file_name().unwrap_or_default().to_string_lossy().into();
        report::add_listings(&mut report, &plan, &stations);
        file.write(&report)?;
    }
    if !options.quiet {
        let _ = std::io::stderr().write_all(report.table().as_bytes());
    }
    Ok(())
}

/// The options for the example network and its digits.
#[cfg(test)]
fn lenet(options: &[&str]) -> Inference {
    use clap::{Args, FromArgMatches};
    let [model, digits] = ["lenet.onnx", "digits.idx.gz"]
        .map(|name| format!("{}/../../examples/lenet/{name}", env!("CARGO_MANIFEST_DIR")));
    let line = [&["infer", &model, &digits, "--no-cache"], options].concat();
    Inference::from_arg_matches(&Inference::augment_args(clap::Command::new("infer")).get_matches_from(line)).unwrap()
}
