//! Runs without `OUTBOARD_PATIENT`, in which a kernel must pay and the worker has a budget. A patient run first fills
//! the cache. The programs win or lose by several times, so that the verdicts hold on a busy machine too.

mod support;

use serde_json::Value;
use support::{Ran, Sandbox, hot, root, text, with_opencv};

const ROUNDS: &str = "4000";

fn marginal() -> (Sandbox, String) {
    let sandbox = Sandbox::new();
    let program = sandbox.build(&root().join("tests/programs/marginal.c"), "gcc -O3 -mavx2", "marginal");
    (sandbox, program)
}

fn seconds(value: &Value) -> f64 {
    value.as_f64().unwrap()
}

fn percent_patched(ran: &Ran) -> u32 {
    text(&ran.output.stderr).lines().next().unwrap().parse().unwrap()
}

#[test]
fn a_kernel_that_does_not_pay_loses_its_jump_and_is_judged_anew_in_each_run() {
    let (sandbox, program) = marginal();
    let patient = sandbox.aided(&[], &[&program, "100"]);
    assert!(patient.launches() > 10_000 && percent_patched(&patient) > 50, "{:#}", patient.report);
    let (plain, sandbox) = (sandbox.plain(&[&program, ROUNDS]), sandbox.impatient());
    for _ in 0..2 {
        let ran = sandbox.aided(&[], &[&program, ROUNDS]);
        let region = &ran.regions()[0];
        assert_eq!((&ran.output.stdout, &region["reason_code"]), (&plain.stdout, &"kernel_slower".into()));
        assert!(seconds(&region["saved_seconds"]) < 0.0 && seconds(&ran.report["saved_seconds"]) < 0.0);
        assert!(percent_patched(&ran) < 10, "{:?}", ran.output);
    }
}

#[test]
fn a_named_engine_keeps_a_slow_kernel_and_the_summary_owns_up() {
    let (sandbox, program) = marginal();
    sandbox.aided(&["--engine", "cpu"], &[&program, "100"]);
    let ran = sandbox.impatient().aided(&["--engine", "cpu", "--summary"], &[&program, "300"]);
    let summary = text(&ran.output.stderr);
    assert!(ran.launches() > 10_000 && seconds(&ran.report["saved_seconds"]) < 0.0, "{:#}", ran.report);
    assert!(
        summary.contains("slower by") && summary.contains("Lost about") && !summary.contains("accelerated"),
        "{summary}"
    );
}

#[test]
fn a_kernel_that_pays_is_used_and_its_saving_rests_on_the_originals_time() {
    let (sandbox, program, _) = hot();
    let command = [&program, "1001"];
    let plain = sandbox.plain(&command);
    sandbox.aided(&[], &command).like(&plain);
    let ran = sandbox.impatient().aided(&[], &command).like(&plain);
    let region = &ran.regions()[0];
    let [replaced, taken, saved] = ["replaced_seconds", "seconds", "saved_seconds"].map(|name| seconds(&region[name]));
    assert!(region["status"] == "accelerated" && 0.0 < saved && saved < replaced - taken, "{region:#}");
}

#[test]
fn a_loop_that_rotates_its_pointers_is_timed_too() {
    let sandbox = Sandbox::new();
    let program = sandbox.build(&root().join("benches/programs/wave.cpp"), "gcc -O2", "wave");
    let ran = sandbox.aided(&[], &[&program, "1500", "200"]);
    let region = &ran.regions()[0];
    assert!(region["status"] == "accelerated" && region["replaced_seconds"] != region["seconds"], "{region:#}");
}

#[test]
fn the_worker_keeps_to_its_budget_and_a_later_run_does_not_repeat_its_work() {
    let sandbox = Sandbox::new().impatient();
    let program = sandbox.build(&root().join("benches/programs/markov.f90"), "gcc -O2", "markov");
    let attempts = |name: &str| {
        let folder = sandbox.path(name);
        std::fs::create_dir(&folder).unwrap();
        let output = sandbox
            .command(support::OUTBOARD)
            .env("OUTBOARD_DUMP", &folder)
            // On more threads, what checks save would add to the budget.
            .args(["run", "--threads", "1", "--report", "r.json", &program, "700", "90"])
            .output();
        assert!(output.unwrap().status.success());
        let report: Value = serde_json::from_slice(&std::fs::read(sandbox.path("r.json")).unwrap()).unwrap();
        let program: f64 =
            report["regions"].as_array().unwrap().iter().map(|own| seconds(&own["original_seconds"])).sum();
        // Regions of under 2% are not listed.
        assert!(seconds(&report["worker_seconds"]) < 0.3 + 0.11 * program, "{report:#}");
        let logs = std::fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path());
        let is_slow = |log: &std::path::PathBuf| std::fs::read_to_string(log).unwrap().contains("proving it took over");
        logs.filter(is_slow).map(|log| log.file_name().unwrap().to_owned()).collect::<Vec<_>>()
    };
    let [first, second] = ["first", "second"].map(attempts);
    assert!(first.iter().all(|log| !second.contains(log)), "{first:?} {second:?}");
}

#[test]
fn large_arrays_are_not_copied_for_a_kernel_that_would_do_little_else() {
    let sandbox = Sandbox::new();
    let program = sandbox.build(&root().join("tests/programs/wide_steps.c"), "gcc -O2", "wide_steps");
    let peak = |errors: &[u8]| text(errors).split_whitespace().nth(1).unwrap().parse::<u64>().unwrap() << 10;
    let (plain, ran) = (sandbox.plain(&[&program]), sandbox.aided(&[], &[&program]));
    assert_eq!(ran.output.stdout, plain.stdout);
    assert!(peak(&ran.output.stderr) < peak(&plain.stderr) + (80 << 20), "{:?} {plain:?}", ran.output);
}

#[test]
fn a_later_run_waits_for_a_named_engine_to_compile() {
    let (sandbox, program) = with_opencv("vision");
    let (command, options) = ([&program, "250", "1280", "720", "hog"], ["--engine", "gpu"]);
    let plain = sandbox.plain(&command);
    sandbox.aided(&options, &[&program, "4", "1280", "720", "hog"]);
    let uncompiled = sandbox.path("pocl");
    let ran = sandbox.impatient().with("POCL_CACHE_DIR", &uncompiled).aided(&options, &command).like(&plain);
    assert!(ran.regions().iter().any(|region| region["engine"] == "gpu"), "{:#}", ran.report);
}

#[test]
fn a_large_loop_is_planned_by_a_helper_and_then_runs_with_checks() {
    let sandbox = Sandbox::new();
    let program = sandbox.build(&root().join("benches/irregular/bootstrap_slopes.c"), "gcc -O2", "slopes");
    let command = [&program, "60"];
    let plain = sandbox.plain(&command);
    sandbox.aided(&[], &[&program, "20"]);
    let sandbox = sandbox.impatient();
    let run = || sandbox.aided(&["--threads", "2"], &command).like(&plain);
    // The helper takes only a spare core, and other tests may leave none for a while.
    let ran = (0..8).map(|_| run()).find(|ran| ran.chunks() > 0).unwrap_or_else(run);
    assert!(ran.chunks() > 0, "{:#}", ran.report);
}

#[test]
fn checks_that_triple_a_loops_time_are_dropped_even_beside_a_kernel() {
    let sandbox = Sandbox::new().impatient();
    let program = sandbox.build(&root().join("tests/programs/wide_steps.c"), "gcc -O2", "wide_steps");
    let ran = sandbox.aided(&["--threads", "2"], &[&program]);
    assert_eq!(ran.output.stdout, sandbox.plain(&[&program]).stdout);
    assert!(ran.regions().iter().all(|region| region["way"] != "checked"), "{:#}", ran.report);
}
