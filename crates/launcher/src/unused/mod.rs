//! Points out the user's `--exclude` names and flow stages that did nothing in a run.

mod exclusions;
mod stages;

use crate::options::Options;
use outboard_flow::Flow;
use outboard_report::Report;
use outboard_user_io::{complain, printable};
use outboard_worker_api::ledger::Account;
use std::path::{Path, PathBuf};

/// Each warning starts with the option that it is about, as no other problem of a report does.
const EXCLUDE: &str = "--exclude ";
const FLOW: &str = "--flow: ";

/// What the user has asked for.
pub struct Wishes {
    names: Vec<String>,
    stages: Vec<stages::Staged>,
    executable: PathBuf,
    /// Those of a process that is attached to, which may be gone when they are needed.
    modules: Vec<PathBuf>,
}

impl Wishes {
    pub fn new(options: &Options, flow: Option<&Flow>, executable: &Path) -> Wishes {
        let has_names = !options.exclude.is_empty();
        let pid = executable.strip_prefix("/proc").ok().and_then(|rest| rest.iter().next()?.to_str()?.parse().ok());
        Wishes {
            names: options.exclude.clone(),
            stages: flow.map(stages::in_flow).unwrap_or_default(),
            executable: executable.into(),
            modules: pid.filter(|_| has_names).map(outboard_names::mapped_modules).unwrap_or_default(),
        }
    }

    /// The lines for a report's `problems`.
    pub fn unmet(&self, accounts: &[Account]) -> Vec<String> {
        let uses: Vec<_> = accounts.iter().map(|account| &account.uses).collect();
        let names = exclusions::unmatched(&self.names, &uses, &self.executable, &self.modules);
        let stages = stages::unused(&self.stages, &uses);
        let names = names.into_iter().map(|warning| format!("{EXCLUDE}{warning}"));
        names.chain(stages.into_iter().map(|warning| format!("{FLOW}{warning}"))).collect()
    }
}

/// The lines for a report's `problems`, if the program runs unaided.
pub fn moot(options: &Options) -> Vec<String> {
    options
        .exclude
        .iter()
        .map(|name| format!("{EXCLUDE}{name} changed nothing, since the program ran unaided"))
        .collect()
}

/// Whether the run may end with such warnings on standard error.
pub fn may_warn(options: &Options) -> bool {
    !options.quiet && (!options.exclude.is_empty() || options.flow.is_some())
}

pub fn is_warning(problem: &str) -> bool {
    problem.starts_with(EXCLUDE) || problem.starts_with(FLOW)
}

/// For a run whose summary does not go to standard error.
pub fn warn(report: &Report, options: &Options) {
    let warnings = report.problems.iter().filter(|problem| !options.quiet && is_warning(problem));
    warnings.for_each(|warning| complain(printable(warning)));
}
