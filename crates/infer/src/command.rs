//! The steps of `outboard infer`, from its options to what it prints.

use crate::energy::Power;
use crate::engines::OpenEngines;
use crate::error::Error;
use crate::options::{InferOptions, Precision};
use crate::outputs::Outputs;
use crate::plan::Plan;
use crate::progress::Progress;
use crate::workload::Workload;
use crate::{planning, report};
use outboard_planner::Engine;
use outboard_user_io::{Destination, print, print_to_errors};
use std::path::Path;

pub fn infer(options: &InferOptions) -> Result<(), Error> {
    // Every file is opened first, so that a bad path does not cost a long run its results.
    let workload = Workload::open(&options.model, &options.inputs, &options.network)?;
    let count = workload.samples.count();
    let power = Power::read(&options.device, &options.fpga.board()?)?;
    let labels = options.labels.as_deref().map(|file| read_labels(file, count)).transpose()?;
    let output_file = options.output.as_deref().map(Destination::open).transpose()?;
    let report_file = options.report.as_deref().map(Destination::open).transpose()?;

    let mut engines = OpenEngines::new(&options.network, Some(options.fpga.settings(&[])?))?;
    let progress = Progress::new("inferring", count, options.quiet);
    let plan = planning::plan(&workload, &options.network, &mut engines)?;
    if options.fpga.link.is_some() && !plan.engines.contains(&Engine::Fpga) {
        return Err(Error::LinkUnused);
    }
    plan.engines.iter().try_for_each(|engine| engines.connect(*engine))?;
    let (outputs, timing) = Outputs::compute(&workload, &plan, &engines, progress)?;

    let mut report = report::report(&workload, &plan, &engines, &timing, &power);
    let is_report_seen = !options.quiet || report_file.is_some();
    if options.network.precision == Precision::Fix16 && is_report_seen {
        let in_floats = Plan::in_floats(&workload, &workload.network.outputs, &engines.host)?;
        let progress = Progress::new("comparing", count, options.quiet);
        let (exact, _) = Outputs::compute(&workload, &in_floats, &engines, progress)?;
        report.fixed_point = Some(outputs.deviation_from(&exact, labels.as_deref()));
    }

    match output_file {
        Some(file) => file.write_bytes(&outputs.to_npy())?,
        None => print_predictions(&workload, &outputs),
    }
    if let Some(labels) = labels {
        let correct = outputs.correct(&labels);
        let accuracy = correct as f64 / count as f64;
        print(&format!("accuracy: {:.2}% ({correct} of {count})\n", 100.0 * accuracy));
        report.accuracy = Some(accuracy);
    }
    if let Some(file) = report_file {
        report.model = options.model.file_name().unwrap_or_default().to_string_lossy().into();
        report::add_listings(&mut report, &plan, &engines.host);
        file.write(&report)?;
    }
    if !options.quiet {
        print_to_errors(&report.table());
    }
    Ok(())
}

fn read_labels(file: &Path, inputs: usize) -> Result<Vec<i64>, Error> {
    let labels = outboard_dataset::read_labels(file)?;
    if labels.len() != inputs {
        return Err(Error::LabelCount { file: file.into(), labels: labels.len(), inputs });
    }
    Ok(labels)
}

fn print_predictions(workload: &Workload, outputs: &Outputs) {
    let mut lines = String::new();
    for (number, prediction) in outputs.predictions().into_iter().enumerate() {
        lines += &format!("{}\t{}\t{:.4}\n", workload.samples.name(number), prediction.class, prediction.score);
    }
    print(&lines);
}
