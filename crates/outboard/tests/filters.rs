//! Seccomp filters that a program sets, or inherits from inside the run or from the launcher's own parent.

mod support;

use support::{OUTBOARD, Ran, SIZE, Sandbox, hot, root};

const MUNMAP: &str = "11";
const SOCKETPAIR: &str = "53";
const PTRACE: &str = "101";
const TIMER_CREATE: &str = "222";
const MEMFD_CREATE: &str = "319";
const RSEQ: &str = "334";
const CLONE3: &str = "435";

#[test]
fn an_inherited_filter_costs_the_gain_only_if_it_would_kill() {
    let (sandbox, program, plain) = hot();
    let filtered = sandbox.build(&root().join("tests/programs/filtered.c"), "gcc -O2", "filtered");
    let around_launcher = |verdict: &str, call: &str| {
        let run = [OUTBOARD, "run", "--report", "report.json", "--", &program, SIZE];
        let output = sandbox.plain(&[&[&filtered, verdict, call][..], &run].concat());
        let report = serde_json::from_slice(&std::fs::read(sandbox.path("report.json")).unwrap()).unwrap();
        Ran { output, report }.like(&plain)
    };
    let inside_run =
        |verdict: &str, call: &str| sandbox.aided(&[], &[&filtered, verdict, call, &program, SIZE]).like(&plain);
    assert!(around_launcher("refuse", RSEQ).launches() > 0);
    for (verdict, call) in [("refuse", CLONE3), ("kill", PTRACE)] {
        assert!(around_launcher(verdict, call).launches() > 0, "{verdict} {call}");
        assert!(inside_run(verdict, call).launches() > 0, "{verdict} {call}");
    }
    for call in [TIMER_CREATE, CLONE3, MEMFD_CREATE, SOCKETPAIR] {
        assert!(around_launcher("kill", call).says("a seccomp filter forbids"), "{call}");
    }
    assert!(around_launcher("refuse", SOCKETPAIR).says("a seccomp filter forbids"));
    assert!(inside_run("kill", TIMER_CREATE).says("entered a sandbox"));
}

#[test]
fn a_refusal_that_the_c_library_cannot_bear_leaves_the_program_unaided() {
    let sandbox = Sandbox::new();
    let program = sandbox.build(&root().join("tests/programs/refusing.c"), "gcc -O2", "refusing");
    let refusing =
        |call: &str| sandbox.aided(&["--no-cache"], &[&program, call]).like(&sandbox.plain(&[&program, call]));
    assert!(refusing(CLONE3).launches() > 0);
    for call in [RSEQ, MUNMAP] {
        assert!(refusing(call).says("entered a sandbox"), "{call}");
    }
}
