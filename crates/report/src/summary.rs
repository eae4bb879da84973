//! The report of a run as a small table.

use crate::clock::Clock;
use crate::region::{Region, Status, Way};
use crate::run::{Report, Verified};
use outboard_user_io::printable;

/// The table should fit a terminal.
const MAX_ROWS: usize = 10;
const MAX_NAME: usize = 40;
/// A loss below this would be shown as nothing.
const NOTEWORTHY_SECONDS: f64 = 0.01;

fn place(region: &Region) -> String {
    let more = if region.calls.len() > 1 { format!(" and {} more", region.calls.len() - 1) } else { String::new() };
    let names = [
        region.symbol.as_ref().map(|symbol| format!("{symbol:.MAX_NAME$}{more}")),
        region.caller.as_ref().map(|caller| format!("under {caller:.MAX_NAME$}")),
        region.source.as_ref().map(|source| format!("{source:.MAX_NAME$}")),
    ];
    let names = names.into_iter().flatten().collect::<Vec<_>>().join(", ");
    printable(&if names.is_empty() { region.place.clone() } else { format!("{} ({names})", region.place) })
}

/// What engines outside the program did, and why one that the user named did not.
fn engines(region: &Region) -> String {
    let mut text = String::new();
    for share in region.choice.iter().flat_map(|choice| &choice.engines[1..]) {
        let (engine, device) = (&share.engine, share.device.as_deref().unwrap_or_default());
        if share.launches > 0 {
            let label = if share.simulated { "simulated on " } else { "" };
            text += &format!(
                ", {} of them on {engine} ({label}{device:.MAX_NAME$}) with {:.3} s of transfer",
                share.launches, share.transfer_seconds
            );
        }
        if let Some(Clock { cycles, clock_megahertz, clock_seconds }) = share.clock {
            text += &format!(": {cycles} cycles, or {:.3} ms at {clock_megahertz} MHz", 1e3 * clock_seconds);
        }
        if let Some(reason) = share.reason.as_ref().filter(|_| share.is_explained) {
            text += &format!("; not {}on {engine}: {reason}", if share.launches > 0 { "always " } else { "" });
        }
    }
    printable(&text)
}

fn outcome(region: &Region) -> String {
    let reason = printable(&region.reason.as_ref().map(ToString::to_string).unwrap_or_default());
    match (&region.launches, region.status) {
        (Some(run), _) => {
            let (launches, note) =
                (if run.launches == 1 { "launch" } else { "launches" }, if reason.is_empty() { "" } else { "; " });
            let lost = -region.saved_seconds.unwrap_or(run.replaced_seconds - run.seconds);
            let was_timed = run.replaced_seconds != run.seconds;
            match &region.method {
                Some(method) => {
                    format!("accelerated: {} calls {method}, with {:.3} s of waiting", run.launches, run.seconds)
                }
                None if was_timed && lost >= NOTEWORTHY_SECONDS => format!(
                    "slower by {lost:.2} s: {} {launches} in {:.3} s{}{note}{reason}",
                    run.launches,
                    run.seconds,
                    engines(region)
                ),
                None if region.way == Some(Way::Checked) => {
                    format!(
                        "accelerated with checks: {} {launches} in {:.3} s{note}{reason}",
                        run.launches, run.seconds
                    )
                }
                None => format!(
                    "accelerated: {} {launches} in {:.3} s{}{note}{reason}",
                    run.launches,
                    run.seconds,
                    engines(region)
                ),
            }
        }
        (None, Status::Liftable) => "can be accelerated".into(),
        _ => format!("declined: {reason}"),
    }
}

fn bottom_line(report: &Report) -> String {
    let sum = |part: &dyn Fn(&Region) -> f64| report.regions.iter().map(part).sum::<f64>() + 0.0;
    if report.traced {
        let share = sum(&|region| if region.status == Status::Liftable { region.share } else { 0.0 });
        let limit = if share > 0.99 {
            "the rest sets no real limit".into()
        } else {
            format!("that makes it at most {:.1} times as fast", 1.0 / (1.0 - share))
        };
        let rest = if share < 0.9 {
            " Declined loops may still gain with checks, which `outboard compare` shows."
        } else {
            ""
        };
        if share == 0.0 {
            return format!("No hot loop has a proof.{rest}");
        }
        return format!("{:.0}% of the processor time can be accelerated with a proof; {limit}.{rest}", 100.0 * share);
    }
    if let Some(Verified { compared, differed }) = report.verified {
        let launches = if compared == 1 { "launch" } else { "launches" };
        return format!("Compared {compared} {launches} with the original, of which {differed} differed.");
    }
    let in_kernels = sum(&|region| region.launches.as_ref().map_or(0.0, |run| run.seconds));
    if report.regions.iter().all(|region| region.launches.is_none()) {
        if report.saved_seconds >= NOTEWORTHY_SECONDS {
            let Report { seconds, saved_seconds, .. } = report;
            return format!("Saved about {saved_seconds:.2} s. No loop was accelerated in this run of {seconds:.2} s.");
        }
        let lost = Some(-report.saved_seconds).filter(|lost| *lost >= NOTEWORTHY_SECONDS);
        let cost = lost.map_or(String::new(), |lost| format!(" Trying cost about {lost:.2} s."));
        return format!("Nothing was accelerated in this run of {:.2} s.{cost}", report.seconds);
    }
    let verb = if report.saved_seconds < 0.0 { "Lost" } else { "Saved" };
    let balance = format!("{verb} about {:.2} s.", report.saved_seconds.abs());
    if report.regions.iter().any(|region| region.launches.as_ref().is_some_and(|run| run.simulated)) {
        return format!(
            "{balance} Some engines were simulated, so this run's {:.2} s say nothing about hardware.",
            report.seconds
        );
    }
    let runs = || report.regions.iter().filter_map(|region| region.launches.as_ref());
    if runs().all(|run| run.replaced_seconds == run.seconds) {
        return format!(
            "The original was never timed in this run of {:.2} s, so the saving is not known.",
            report.seconds
        );
    }
    let waiting = sum(&|region| if region.status == Status::Accelerated { region.original_seconds } else { 0.0 });
    let declined = sum(&|region| if region.status == Status::Declined { region.original_seconds } else { 0.0 });
    format!(
        "{balance} Of the run's {:.2} s: {in_kernels:.2} s in kernels, {waiting:.2} s in the same loops unaided, \
         {declined:.2} s in declined code, {:.2} s elsewhere.",
        report.seconds,
        (report.seconds - in_kernels - waiting - declined).max(0.0),
    )
}

pub fn summary(report: &Report) -> String {
    let shown = &report.regions[..report.regions.len().min(MAX_ROWS)];
    let width = shown.iter().map(|region| place(region).chars().count()).max().unwrap_or(0);
    let (mut lines, mut hinted) = (Vec::new(), Vec::new());
    for region in shown {
        lines.push(format!("  {:width$}  {:4.0}%  {}", place(region), 100.0 * region.share, outcome(region)));
        if let Some(call) = &region.library_call {
            let (function, place) = (printable(&call.function), printable(call.source.as_ref().unwrap_or(&call.place)));
            lines.push(format!("  {:width$}         in the program's call of {function} at {place}", ""));
        }
        if let Some(reason) = &region.unchecked {
            lines.push(format!("  {:width$}         with checks: {}", "", printable(&reason.to_string())));
        }
        if let Some(hint) = region.hint.as_ref().filter(|hint| !hinted.contains(hint)) {
            lines.push(format!("  {:width$}         note: {hint}", ""));
            hinted.push(hint);
        }
    }
    if !lines.is_empty() {
        lines.insert(0, format!("  {:width$}  share  what was done", "where"));
    }
    if report.regions.len() > shown.len() {
        lines.push(format!("  and {} more, which --report lists", report.regions.len() - shown.len()));
    }
    if let Some(pipeline) = report.pipeline.as_ref().filter(|own| own.stages.iter().any(|stage| stage.clock.is_some()))
    {
        lines.push(format!(
            "outboard: Hardware and software stages overlapped for {:.2} s. By the simulated cycles, a frame would take {:.2} ms.",
            pipeline.overlap_seconds,
            1e3 * pipeline.frame_seconds
        ));
    }
    if let Some(reused) = report.reused_memory.filter(|reused| reused.saved_seconds >= NOTEWORTHY_SECONDS) {
        lines.push(format!(
            "outboard: {} MiB of freed memory were used again, which saved about {:.2} s of page faults.",
            reused.bytes >> 20,
            reused.saved_seconds
        ));
    }
    lines.extend(report.problems.iter().map(|problem| format!("outboard: {}", printable(problem))));
    lines.push(format!("outboard: {}\n", bottom_line(report)));
    lines.join("\n")
}
