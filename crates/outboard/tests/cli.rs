//! The commands and their options, and what happens when a part of Outboard fails.

mod support;

use std::fs;
use std::os::unix::fs::PermissionsExt;
use support::{OUTBOARD, SIZE, Sandbox, hot, root, script, text};

fn entries(sandbox: &Sandbox) -> Vec<std::path::PathBuf> {
    fs::read_dir(sandbox.path("cache"))
        .unwrap()
        .map(|entry| entry.unwrap().path())
        .filter(|path| path.extension().unwrap() == "entry")
        .collect()
}

#[test]
fn the_report_and_the_summary_name_the_region() {
    let (sandbox, program, plain) = hot();
    let ran = sandbox.aided(&["--summary"], &[&program, SIZE]);
    assert_eq!(ran.output.stdout, plain.stdout);
    let region = &ran.regions()[0];
    assert_eq!(ran.report["version"], 1);
    for (field, value) in [("kind", "loop"), ("program", "hot program"), ("status", "accelerated"), ("engine", "cpu")] {
        assert_eq!(region[field], value);
    }
    assert!(
        ["pid", "share", "launches", "seconds", "transfer_seconds", "bytes_moved"]
            .iter()
            .all(|field| region[field].is_number())
    );
    assert!(region["symbol"].is_null() && region["simulated"] == false);
    let summary = text(&ran.output.stderr);
    assert!(
        summary.contains(region["where"].as_str().unwrap())
            && summary.contains("accelerated: ")
            && summary.contains("Saved about"),
        "{summary}"
    );
}

#[test]
fn exclusion_holds_for_modules_and_regions_and_cached_kernels() {
    let (sandbox, program, plain) = hot();
    let place = sandbox.aided(&[], &[&program, SIZE]).regions()[0]["where"].as_str().unwrap().to_owned();
    for pattern in ["hot program", &place] {
        let ran = sandbox.aided(&["--exclude", pattern], &[&program, SIZE]).like(&plain);
        assert!(ran.launches() == 0 && ran.says("--exclude"), "{:#}", ran.report);
    }
    assert!(sandbox.aided(&["--exclude", "hot"], &[&program, SIZE]).launches() > 0);
}

#[test]
fn any_thread_count_and_vector_width_gives_the_same_bits() {
    for (threads, vectors) in [("1", "avx512"), ("3", "avx2"), ("7", "sse2")] {
        let (sandbox, program, plain) = hot();
        assert!(
            sandbox
                .with("OUTBOARD_VECTORS", vectors)
                .aided(&["--threads", threads], &[&program, SIZE])
                .like(&plain)
                .launches()
                > 0
        );
    }
}

#[test]
fn verify_is_silent_on_a_right_kernel_even_if_a_handler_changes_its_data() {
    let (sandbox, program, plain) = hot();
    let ran = sandbox.aided(&["--verify"], &[&program, SIZE]).like(&plain);
    assert!(ran.launches() > 0 && ran.regions()[0]["mismatches"].is_null());
    // A handler changes an input while the original catches up with the kernel.
    let source = format!(
        "#include \"{}/tests/cases/work.h\"\nstatic double *a;\nstatic void meddle(int s) {{ FOR(i, N * N) a[i] += s; }}\n\
         int main(void) {{ a = random_doubles(N * N); signal(SIGPROF, meddle);\n\
         setitimer(ITIMER_PROF, &(struct itimerval){{{{0, 4000}}, {{0, 4000}}}}, 0); REPEAT(3) compute(a, a); }}",
        root().display()
    );
    fs::write(sandbox.path("meddle.c"), source).unwrap();
    let ran = sandbox.aided(&["--verify"], &[&sandbox.build(sandbox.path("meddle.c").as_ref(), "gcc -O2", "meddle")]);
    assert!(ran.launches() > 0 && ran.output.stderr.is_empty() && !ran.says("another result"), "{:#}", ran.report);
}

#[test]
fn a_second_run_compiles_nothing_and_the_cache_can_be_listed_and_cleared() {
    let (sandbox, program, plain) = hot();
    assert!(sandbox.aided(&["--no-cache"], &[&program, SIZE]).launches() > 0 && entries(&sandbox).is_empty());
    sandbox.aided(&[], &[&program, SIZE]);
    assert_eq!(fs::metadata(sandbox.path("cache")).unwrap().permissions().mode() & 0o777, 0o700);
    assert!(text(&sandbox.outboard(&["cache", "list"]).stdout).contains("hot program+0x"));
    let dump = sandbox.path("");
    let sandbox = sandbox.with("OUTBOARD_DUMP", &dump);
    assert!(sandbox.aided(&[], &[&program, SIZE]).like(&plain).launches() > 0);
    assert!(fs::read_dir(&dump).unwrap().all(|entry| entry.unwrap().path().extension() != Some("ll".as_ref())));
    fs::write(sandbox.path("cache/notes.txt"), "not ours").unwrap();
    assert!(sandbox.outboard(&["cache", "clear"]).status.success() && entries(&sandbox).is_empty());
    assert!(fs::exists(sandbox.path("cache/notes.txt")).unwrap());
}

#[test]
fn the_cache_can_be_cleared_while_another_process_removes_entries() {
    let sandbox = Sandbox::new();
    fs::create_dir_all(sandbox.path("cache")).unwrap();
    for number in 0..3000 {
        fs::write(sandbox.path(&format!("cache/{number:016x}-0.entry")), "").unwrap();
    }
    let clear = || assert!(sandbox.outboard(&["cache", "clear"]).status.success());
    std::thread::scope(|scope| (0..3).for_each(|_| _ = scope.spawn(clear)));
    assert!(entries(&sandbox).is_empty());
}

#[test]
fn a_damaged_cache_is_rebuilt() {
    let (sandbox, program, plain) = hot();
    let mut random = fastrand::Rng::with_seed(1);
    for round in 0..4 {
        assert!(sandbox.aided(&[], &[&program, SIZE]).like(&plain).launches() > 0);
        for path in fs::read_dir(sandbox.path("cache")).unwrap().map(|entry| entry.unwrap().path()) {
            let mut bytes = fs::read(&path).unwrap();
            let at = random.usize(..bytes.len());
            if round == 1 {
                bytes.truncate(at)
            } else {
                bytes[at] ^= 1 << random.u8(..8)
            }
            fs::write(path, bytes).unwrap();
        }
    }
}

#[test]
fn a_rebuilt_program_does_not_get_the_old_kernel() {
    let (sandbox, program, _) = hot();
    sandbox.aided(&[], &[&program, SIZE]);
    let source = fs::read_to_string(root().join("benches/programs/product_ijk.c")).unwrap();
    fs::write(sandbox.path("other.c"), source.replace("sum +=", "sum -=")).unwrap();
    sandbox.build(sandbox.path("other.c").as_ref(), "gcc -O2 -Wl,--build-id=none", "hot program");
    assert!(sandbox.aided(&[], &[&program, SIZE]).like(&sandbox.plain(&[&program, SIZE])).launches() > 0);
}

#[test]
fn an_unusable_or_shared_cache_only_costs_the_caching() {
    let (sandbox, program, plain) = hot();
    fs::create_dir(sandbox.path("cache")).unwrap();
    fs::set_permissions(sandbox.path("cache"), fs::Permissions::from_mode(0o777)).unwrap();
    let ran = sandbox.aided(&[], &[&program, SIZE]).like(&plain);
    assert!(ran.launches() > 0 && ran.says("others can write") && entries(&sandbox).is_empty());
    let ran = sandbox.with("OUTBOARD_CACHE_DIR", "/dev/null/cache").aided(&[], &[&program, SIZE]).like(&plain);
    assert!(ran.launches() > 0 && ran.says("cannot be used"));
}

#[test]
fn eight_runs_share_one_cache() {
    let (sandbox, program, plain) = hot();
    std::thread::scope(|scope| {
        for _ in 0..8 {
            scope.spawn(|| assert!(sandbox.aided(&[], &[&program, SIZE]).like(&plain).launches() > 0));
        }
    });
}

#[test]
fn a_worker_that_is_missing_crashes_or_hangs_leaves_the_program_unaided() {
    for (body, says) in [
        ("", "could not start"),
        ("#!/bin/sh\nkill -SEGV $$", "ended early"),
        ("#!/bin/sh\nexec sleep 100", "stopped answering"),
    ] {
        let (sandbox, program, plain) = hot();
        let worker = if body.is_empty() { sandbox.path("missing") } else { script(&sandbox, "worker", body) };
        let ran = sandbox
            .with("OUTBOARD_PATIENT", "0")
            .with("OUTBOARD_WORKER", &worker)
            .aided(&[], &[&program, SIZE])
            .like(&plain);
        assert!(ran.launches() == 0 && ran.says(says), "{:#}", ran.report);
    }
}

#[test]
fn killing_the_worker_at_any_moment_changes_nothing() {
    let (sandbox, program, plain) = hot();
    let worker = script(&sandbox, "worker", &format!("#!/bin/sh\nexec timeout -s KILL \"$LIFE\" '{OUTBOARD}' \"$@\""));
    let mut sandbox = sandbox.with("OUTBOARD_PATIENT", "0").with("OUTBOARD_WORKER", &worker);
    for moment in 1..=100 {
        sandbox = sandbox.with("LIFE", &format!("{}", f64::from(moment) * 0.0015));
        sandbox.aided(if moment % 10 == 0 { &[] } else { &["--no-cache"] }, &[&program, SIZE]).like(&plain);
    }
}

#[test]
fn the_children_of_a_script_are_accelerated() {
    let (sandbox, program, _) = hot();
    let command = ["sh", "-c", "\"$0\" $1 | cat; \"$0\" $1; true", &program, SIZE];
    let ran = sandbox.aided(&[], &command).like(&sandbox.plain(&command));
    assert_eq!(ran.regions().iter().filter(|region| region["status"] == "accelerated").count(), 2, "{:#}", ran.report);
}

#[test]
fn compare_tells_same_from_different() {
    let (sandbox, program, _) = hot();
    let same = sandbox.outboard(&["compare", "--", &program, SIZE]);
    assert!(
        same.status.success()
            && ["accelerated", "times as fast", "identical"].iter().all(|part| text(&same.stdout).contains(part)),
        "{same:?}"
    );
    let different = sandbox.outboard(&["compare", "--", "sh", "-c", "echo same; echo $$"]);
    assert!(
        different.status.code() == Some(1) && text(&different.stdout).contains("standard output differs from line 2"),
        "{different:?}"
    );
    let piped = sandbox.plain(&["sh", "-c", "echo input | \"$0\" compare -- grep input", OUTBOARD]);
    assert!(text(&piped.stdout).contains("identical output, and exit status: 0"), "{piped:?}");
    for script in ["echo same; exit 3", "kill -ABRT $$"] {
        let failed = sandbox.outboard(&["compare", "--", "sh", "-c", script]);
        let said = text(&failed.stdout);
        assert!(failed.status.code() == Some(2) && said.contains("both runs failed"), "{failed:?}");
        assert!(!said.contains("identical") && !said.contains("times as fast"), "{said}");
    }
}

#[test]
fn trace_changes_nothing_and_writes_kernels_that_verify() {
    let (sandbox, program, plain) = hot();
    let output = sandbox.outboard(&["trace", "-o", "hot.flow", "--", &program, SIZE]);
    assert_eq!(output.stdout, plain.stdout);
    assert!(
        text(&output.stderr).contains("can be accelerated") && !text(&output.stderr).contains("launch"),
        "{output:?}"
    );
    let flow = outboard_flow::Flow::parse(&fs::read_to_string(sandbox.path("hot.flow")).unwrap()).unwrap();
    let proved: Vec<_> = flow.loops.iter().filter(|nest| !nest.lifted.is_empty()).collect();
    assert!(!proved.is_empty());
    proved.iter().for_each(|nest| outboard_poly::prove_safe(&outboard_ir::parse(&nest.lifted).unwrap()).unwrap());
    let kept =
        fs::read_to_string(sandbox.path("hot.flow")).unwrap().replace("\nrun = \"auto\"", "\nrun = \"original\"");
    fs::write(sandbox.path("kept.flow"), kept).unwrap();
    let ran = sandbox.aided(&["--flow", "kept.flow"], &[&program, SIZE]).like(&plain);
    assert!(ran.launches() == 0 && ran.says("flow file keeps"), "{:#}", ran.report);
}

#[test]
fn llvm_ir_is_a_program() {
    let (sandbox, _, plain) = hot();
    for (flag, name) in [("-S", "hot.ll"), ("-c", "hot.bc")] {
        let source = root().join("benches/programs/product_ijk.c");
        assert!(
            sandbox
                .plain(&["clang-19", "-O2", "-emit-llvm", flag, "-o", name, source.to_str().unwrap()])
                .status
                .success()
        );
        assert!(sandbox.aided(&[], &[name, SIZE]).like(&plain).launches() > 0);
    }
    fs::write(sandbox.path("bad.ll"), "define i32 @main() {\n  ret i32 %nothing\n}\n").unwrap();
    let output = sandbox.outboard(&["run", "bad.ll"]);
    assert!(
        output.status.code() == Some(126)
            && text(&output.stderr).contains("bad.ll:2:11: error: use of undefined value"),
        "{output:?}"
    );
}
