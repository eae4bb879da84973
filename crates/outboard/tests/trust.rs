//! A new kernel is compared with the original before it is used, and the result is kept.

mod support;

use support::{Sandbox, root, text};

const LIE: &str = "lie";

fn two_faced() -> (Sandbox, String) {
    let sandbox = Sandbox::new();
    let program = sandbox.build(&root().join("tests/programs/two_faced.c"), "gcc -O2 -fno-plt -Wl,-z,norelro", "case");
    (sandbox, program)
}

#[test]
fn a_kernel_that_differs_is_never_used_and_is_reported() {
    let (sandbox, program) = two_faced();
    let plain = sandbox.plain(&[&program, LIE]);
    let first = sandbox.aided(&["--summary"], &[&program, LIE]);
    assert_eq!((&first.output.stdout, first.kernel_launches()), (&plain.stdout, 0), "{:#}", first.report);
    assert_eq!(first.regions()[0]["mismatches"], 1);
    assert!(text(&first.output.stderr).contains("is a bug in Outboard"), "{:?}", first.output);

    let second = sandbox.aided(&[], &[&program, LIE]);
    assert_eq!((&second.output, second.kernel_launches()), (&plain, 0));
    assert!(second.says("which is a bug") && second.regions()[0]["mismatches"].is_null(), "{:#}", second.report);
}

#[test]
fn a_kernel_that_agreed_is_not_compared_again() {
    let (sandbox, program) = two_faced();
    assert!(sandbox.aided(&[], &[&program]).like(&sandbox.plain(&[&program])).launches() > 0);
    // Another comparison would fail now.
    let later = sandbox.aided(&[], &[&program, LIE]);
    assert!(later.launches() > 0 && !later.says("a bug"), "{:#}", later.report);
}

#[test]
fn the_original_is_recorded_while_its_kernel_compiles() {
    let (sandbox, program) = two_faced();
    let dumps = sandbox.path("");
    let sandbox = sandbox.with("OUTBOARD_DUMP", &dumps);
    let ran = sandbox.aided(&[], &[&program]).like(&sandbox.plain(&[&program]));
    let region = ran.regions().iter().find(|region| region["status"] == "accelerated").unwrap();
    let log = std::fs::read_to_string(sandbox.path(&format!("{}.log", region["where"].as_str().unwrap()))).unwrap();
    assert!(log.contains("same as the recording"), "{log}");
}

#[test]
fn a_kernel_is_compared_anew_if_the_recording_has_lost_its_input() {
    let sandbox = Sandbox::new().with("OUTBOARD_PATIENT", "0");
    let program = sandbox.build(&root().join("tests/programs/fleeting_input.c"), "gcc -O2", "case");
    let ran = sandbox.aided(&[], &[&program]).like(&sandbox.plain(&[&program]));
    assert!(ran.launches() > 0 && !ran.says("a bug"), "{:#}", ran.report);
}

#[test]
fn verify_reports_a_difference_in_a_kernel_that_was_trusted() {
    let (sandbox, program) = two_faced();
    assert!(sandbox.aided(&[], &[&program]).launches() > 0);
    let ran = sandbox.aided(&["--verify"], &[&program, LIE]);
    assert_eq!(ran.output.stdout, sandbox.plain(&[&program, LIE]).stdout);
    assert!(ran.regions()[0]["mismatches"].as_u64() > Some(0), "{:#}", ran.report);
    assert!(text(&ran.output.stderr).contains("another result"), "{:?}", ran.output);
    assert!(ran.output.status.success());
}

#[test]
fn verify_counts_its_launches_and_can_make_a_difference_fail() {
    let (sandbox, program) = two_faced();
    let options = ["--verify", "--summary", "--difference-status", "7"];
    for (command, status) in [(&[&program[..]][..], 0), (&[&program, LIE], 7)] {
        let ran = sandbox.aided(&options, command);
        let [compared, differed] =
            ["compared", "differed"].map(|count| ran.report["verified"][count].as_u64().unwrap());
        assert!(compared > 1 && compared >= differed && (differed > 0) == (status > 0), "{:#}", ran.report);
        assert_eq!(ran.regions().iter().filter_map(|region| region["comparisons"].as_u64()).sum::<u64>(), compared);
        let line = format!("Compared {compared} launches with the original, of which {differed} differed.");
        assert!(text(&ran.output.stderr).contains(&line), "{:?}", ran.output);
        assert_eq!(ran.output.status.code(), Some(status));
    }
    assert_eq!(sandbox.outboard(&["run", "--difference-status", "7", "--", "true"]).status.code(), Some(125));
}

#[test]
fn other_threads_do_not_make_a_right_kernel_look_wrong() {
    let sandbox = Sandbox::new().with("OUTBOARD_LEAST_WORK", "0");
    let program = sandbox.build(&root().join("tests/programs/rival_rows.c"), "gcc -O2 -pthread", "case");
    let ran = sandbox.aided(&["--verify"], &[&program]).like(&sandbox.plain(&[&program]));
    assert!(ran.launches() > 0, "{:#}", ran.report);
}
