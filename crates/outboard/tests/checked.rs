//! Loops that run with checks, under the options and with the kinds of output that users have.

mod support;

use std::fs;
use support::{OUTBOARD, Sandbox, root, script, text};

fn unprovable() -> (Sandbox, String) {
    let sandbox = Sandbox::new();
    let program = sandbox.build(&root().join("tests/programs/unprovable.c"), "gcc -O2 -g", "unprovable");
    (sandbox, program)
}

/// Of the first region in `report.json`.
fn count(sandbox: &Sandbox, field: &str) -> u64 {
    let report: serde_json::Value = serde_json::from_slice(&fs::read(sandbox.path("report.json")).unwrap()).unwrap();
    report["regions"][0][field].as_u64().unwrap_or_else(|| panic!("no {field} in {report:#}"))
}

#[test]
fn the_summary_the_report_and_the_page_say_that_it_was_checked() {
    let (sandbox, program) = unprovable();
    let ran = sandbox.aided(&["--summary"], &[&program]);
    let region = &ran.regions()[0];
    assert_eq!([&region["way"], &region["symbol"]], ["checked", "hot_loop"], "{:#}", ran.report);
    assert!(region["unproved"]["reason_code"].is_string() && region["conflicts"].is_u64(), "{region:#}");
    assert!(text(&ran.output.stderr).contains("accelerated with checks: "));
    fs::write(sandbox.path("report.json"), ran.report.to_string()).unwrap();
    assert!(sandbox.outboard(&["show", "report.json", "-o", "report.html"]).status.success());
    assert!(fs::read_to_string(sandbox.path("report.html")).unwrap().contains("Checked chunks"));
}

#[test]
fn one_thread_an_exclusion_and_a_flow_each_keep_it_unaided_even_once_it_is_cached() {
    let (sandbox, program) = unprovable();
    let plain = sandbox.plain(&[&program]);
    let chunks = |options: &[&str]| sandbox.aided(options, &[&program]).like(&plain).chunks();
    assert!(chunks(&[]) > 0 && chunks(&["--threads", "7"]) > 0);
    assert_eq!(chunks(&["--threads", "1"]), 0);
    assert_eq!(chunks(&["--exclude", "hot_loop"]), 0);
    assert_eq!(chunks(&["--exclude", "deep_work"]), 0);

    assert!(sandbox.outboard(&["trace", "-o", "app.flow", &program]).status.success());
    assert!(chunks(&["--flow", "app.flow"]) > 0);
    let kept = fs::read_to_string(sandbox.path("app.flow")).unwrap().replace("\"auto\"", "\"original\"");
    fs::write(sandbox.path("kept.flow"), kept).unwrap();
    assert_eq!(chunks(&["--flow", "kept.flow"]), 0);
}

#[test]
fn flushed_lines_reach_a_file_a_pipe_and_a_terminal_without_ending_launches() {
    let (sandbox, program) = unprovable();
    let plain = text(&sandbox.plain(&[&program, "prints"]).stdout);
    let run = format!("{OUTBOARD} run --quiet --report report.json -- {program} prints");
    for command in
        [format!("{run} > lines"), format!("{run} | cat > lines"), format!("script -qec '{run}' /dev/null > lines")]
    {
        assert!(sandbox.plain(&["sh", "-c", &command]).status.success());
        assert_eq!(fs::read_to_string(sandbox.path("lines")).unwrap().replace('\r', ""), plain, "{command}");
        assert!(count(&sandbox, "chunks") > 3 * count(&sandbox, "launches").max(100), "{command}");
    }
}

#[test]
fn a_write_that_fails_does_so_at_the_same_line() {
    let (sandbox, program) = unprovable();
    fs::create_dir(sandbox.path("small")).unwrap();
    let body = "mount -t tmpfs -o size=200k none small\n\"$@\" prints > small/lines\necho $?; cksum < small/lines";
    let script = script(&sandbox, "on small disk", body);
    let on_small_disk = |command: &[&str]| sandbox.plain(&[&["unshare", "-rm", &script], command].concat());
    let plain = on_small_disk(&[&program]);
    assert!(text(&plain.stdout).starts_with("3\n"), "{plain:?}");
    assert_eq!(on_small_disk(&[OUTBOARD, "run", "--report", "report.json", "--", &program]), plain);
    assert!(count(&sandbox, "chunks") > 100);
}

#[test]
fn iterations_that_write_much_add_little_memory() {
    let (sandbox, program) = unprovable();
    let peak = |errors: &[u8]| text(errors).split_whitespace().nth(1).unwrap().parse::<u64>().unwrap() << 10;
    let (plain, ran) = (sandbox.plain(&[&program, "roomy"]), sandbox.aided(&["--threads", "3"], &[&program, "roomy"]));
    assert!(ran.chunks() > 100 && ran.output.stdout == plain.stdout, "{:#}", ran.report);
    assert!(peak(&ran.output.stderr) < peak(&plain.stderr) + 3 * (32 << 20), "{:?}", ran.output);
}

#[test]
fn sums_in_x87_registers_make_no_conflicts() {
    let sandbox = Sandbox::new();
    let program = sandbox.build(&root().join("tests/cases/checked/extended_sums.c"), "gcc -O2", "extended_sums");
    let ran = sandbox.aided(&[], &[&program]).like(&sandbox.plain(&[&program]));
    let conflicts = ran.regions()[0]["conflicts"].as_u64().unwrap();
    assert!(ran.chunks() > 100 + 4 * conflicts, "{:#}", ran.report);
}

#[test]
fn a_wrong_guess_is_learnt_from_even_if_its_chunk_never_ends() {
    let sandbox = Sandbox::new();
    let program = sandbox.build(&root().join("tests/cases/checked/hidden_wrap.c"), "gcc -O2", "hidden_wrap");
    let ran = sandbox.aided(&[], &[&program]).like(&sandbox.plain(&[&program]));
    assert!(
        ran.chunks() > 300 && ran.chunks() > 25 * ran.regions()[0]["launches"].as_u64().unwrap(),
        "{:#}",
        ran.report
    );
}

/// The race is narrow, so it takes hundreds of conflicts.
#[test]
fn a_commit_during_a_chunks_copy_is_a_conflict() {
    let sandbox = Sandbox::new().with("OUTBOARD_CHUNK_ITERATIONS", "1");
    let program = sandbox.build(&root().join("tests/programs/recent_rows.c"), "gcc -O2", "recent_rows");
    let plain = sandbox.plain(&[&program]);
    for _ in 0..5 {
        assert!(sandbox.aided(&["--no-cache", "--threads", "2"], &[&program]).like(&plain).chunks() > 1000);
    }
}
