//! Hands a run's report to the user.

use crate::options::Options;
use outboard_report::{Report, summary};
use outboard_user_io::{Destination, complain, print_to_errors};

/// Writes the report, the summary if it is wanted, and any difference that `--verify` found.
pub fn publish(report: &Report, options: &Options, destination: Option<Destination>, wants_summary: bool) {
    if let Some(Err(why)) = destination.map(|destination| destination.write(report)) {
        complain(why);
    }
    if wants_summary {
        print_to_errors(&summary(report));
    } else {
        crate::unused::warn(report, options);
    }
    for region in report.regions.iter().filter(|region| options.verify && region.mismatches > 0) {
        complain(format!(
            "--verify: the kernel for {0} gave another result than the original, which was kept. \
             That is a bug in Outboard, unless another thread changes those arrays; --exclude {0} avoids it",
            region.place
        ));
    }
}
