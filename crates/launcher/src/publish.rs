//! Hands a run's report to the user.

use crate::options::Options;
use outboard_report::{Region, Report, summary};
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
        let Region { place, mismatches, comparisons, .. } = region;
        let (whose, cause) = match region.users_kernel {
            true => ("your", "That kernel is from your own flow or catalogue file".into()),
            false => (
                "the",
                format!(
                    "That is a bug in Outboard, unless another thread changes those arrays; --exclude {place} avoids it"
                ),
            ),
        };
        complain(format!(
            "--verify: {whose} kernel for {place} gave another result than the original in {mismatches} of {comparisons} \
             launches, and the original's was kept. {cause}"
        ));
    }
}

/// Ends this process if `--verify` has found a difference, and the user wants that to fail.
pub fn exit_if_different(report: &Report, options: &Options) {
    if let Some(status) = options.difference_status.filter(|_| report.verified.is_some_and(|own| own.differed > 0)) {
        std::process::exit(status.into());
    }
}
