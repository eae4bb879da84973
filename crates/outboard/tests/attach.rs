//! `outboard attach`, always to processes that the test itself has started.

mod support;

use serde_json::Value;
use std::fs;
use std::io::{BufRead, BufReader, Lines, Read, Write};
use std::os::unix::fs::FileExt;
use std::process::{Child, ChildStderr, ChildStdout, Command, Stdio};
use support::{OUTBOARD, Sandbox, eventually, is_root, root, text};

/// A child that does not outlive a failed test.
struct Started(Child);

impl Drop for Started {
    fn drop(&mut self) {
        let _ = self.0.kill().and_then(|()| self.0.wait());
    }
}

struct Subject {
    child: Started,
    output: BufReader<ChildStdout>,
}

impl Subject {
    /// Waits for its first line.
    fn start(mut command: Command) -> Subject {
        let mut child = command.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
        let mut subject = Subject { output: BufReader::new(child.stdout.take().unwrap()), child: Started(child) };
        subject.line();
        subject
    }

    fn pid(&self) -> String {
        self.child.0.id().to_string()
    }

    fn line(&mut self) -> String {
        let mut line = String::new();
        self.output.read_line(&mut line).unwrap();
        line
    }

    fn ask(&mut self, question: &str) -> String {
        writeln!(self.child.0.stdin.as_mut().unwrap(), "{question}").unwrap();
        self.line()
    }

    fn rest(mut self) -> String {
        let mut rest = String::new();
        drop(self.child.0.stdin.take());
        self.output.read_to_string(&mut rest).unwrap();
        assert!(self.child.0.wait().unwrap().success());
        rest
    }

    /// The program's own code in memory, its threads, and its signal handlers.
    fn state(&self) -> (Vec<u8>, Vec<String>) {
        let read = |name: &str| fs::read_to_string(format!("/proc/{}/{name}", self.pid())).unwrap();
        let maps = read("maps");
        let range = maps.lines().find(|line| line.contains("r-xp") && line.contains("subject")).unwrap();
        let ends: Vec<u64> = range.split([' ', '-']).take(2).map(|end| u64::from_str_radix(end, 16).unwrap()).collect();
        let mut code = vec![0; (ends[1] - ends[0]) as usize];
        fs::File::open(format!("/proc/{}/mem", self.pid())).unwrap().read_exact_at(&mut code, ends[0]).unwrap();
        let status = read("status");
        let field = |name: &str| status.lines().find_map(|line| line.strip_prefix(name)).unwrap().trim().to_owned();
        // The C library takes two signals for itself when the first thread starts.
        let caught = u64::from_str_radix(&field("SigCgt:"), 16).unwrap() as u32 >> 1 << 2;
        (code, vec![field("Threads:"), field("SigBlk:"), caught.to_string()])
    }
}

struct Attached {
    command: Started,
    messages: Lines<BufReader<ChildStderr>>,
}

impl Attached {
    fn to(subject: &Subject, mut command: Command) -> Attached {
        let mut child =
            command.args(["attach", "--report", "report.json", &subject.pid()]).stderr(Stdio::piped()).spawn().unwrap();
        let mut messages = BufReader::new(child.stderr.take().unwrap()).lines();
        let first = messages.next().unwrap().unwrap();
        assert!(first.contains("attached to process"), "{first}");
        Attached { command: Started(child), messages }
    }

    fn await_message(&mut self, part: &str) {
        assert!(self.messages.any(|line| line.unwrap().contains(part)), "it never said {part}");
    }

    /// Gives the number of launches.
    fn finish(mut self, sandbox: &Sandbox, says: &str) -> u64 {
        self.await_message(says);
        assert!(self.command.0.wait().unwrap().success());
        let report: Value = serde_json::from_slice(&fs::read(sandbox.path("report.json")).unwrap()).unwrap();
        report["regions"].as_array().unwrap().iter().filter_map(|region| region["launches"].as_u64()).sum()
    }
}

fn signal(name: &str, child: &Started) {
    assert!(Command::new("sh").args(["-c", &format!("kill -{name} {}", child.0.id())]).status().unwrap().success());
}

/// Where Yama restricts `ptrace`, the subjects allow it themselves.
fn build(sandbox: &Sandbox, source: &str, flags: &str) -> String {
    let programs = root().join("tests/programs");
    sandbox.build(
        &programs.join(source),
        &format!("gcc -O2 {} {flags}", programs.join("traceable.c").display()),
        "subject",
    )
}

#[test]
fn it_accelerates_detaches_and_attaches_again() {
    let sandbox = Sandbox::new();
    let program = build(&sandbox, "interactive.c", "");
    let sandbox = sandbox.for_ordinary_user();
    let mut subject = Subject::start(sandbox.command(&program));
    let (answer, untouched) = (subject.ask("alone"), subject.state());
    for ending in ["INT", "KILL", "TERM"] {
        let attached = Attached::to(&subject, sandbox.command(OUTBOARD));
        assert!(text(&sandbox.outboard(&["attach", &subject.pid()]).stderr).contains("attached to it already"));
        eventually("the code was patched", || {
            assert_eq!(subject.ask("attached"), answer);
            subject.state().0 != untouched.0
        });
        (0..5).for_each(|_| assert_eq!(subject.ask("attached"), answer));
        signal(ending, &attached.command);
        if ending != "KILL" {
            assert!(attached.finish(&sandbox, "goes on with its original code") > 0);
            assert_eq!(subject.state().0, untouched.0);
        }
        eventually("all was as before", || subject.state() == untouched);
        assert_eq!(subject.ask("alone again"), answer);
    }
}

#[test]
fn a_nest_that_is_already_running_is_entered_also_by_root_for_another_user() {
    let sandbox = Sandbox::new();
    let (program, privileged) = (build(&sandbox, "interactive.c", ""), sandbox.command(OUTBOARD));
    let sandbox = sandbox.for_ordinary_user();
    let mut subject = Subject::start(sandbox.command(&program));
    subject.ask("spin");
    let mut attached = Attached::to(&subject, privileged);
    attached.await_message("accelerated");
    let status = fs::read_to_string(format!("/proc/{}/status", attached.command.0.id())).unwrap();
    assert!(!status.contains("Uid:\t0"), "{status}");
    drop(subject);
    assert!(attached.finish(&sandbox, "the process has ended") > 0);
}

#[test]
fn sleeps_are_not_disturbed_and_later_threads_are_found() {
    let sandbox = Sandbox::new();
    let program = build(&sandbox, "waiting.c", "");
    for sleep in ["0", "1", "2"] {
        let start = || {
            let mut command = sandbox.command(&program);
            command.arg(sleep);
            Subject::start(command)
        };
        let (mut plain, mut subject) = (start(), start());
        let attached = Attached::to(&subject, sandbox.command(OUTBOARD));
        assert_eq!([plain.ask("wake"), subject.ask("wake")], ["1 77 1\n"; 2]);
        assert_eq!(subject.rest(), plain.rest());
        assert!(attached.finish(&sandbox, "the process has ended") > 0);
    }
}

#[test]
fn a_refusal_names_the_cause_and_leaves_the_process_alone() {
    let refuses = |sandbox: &Sandbox, subject: &mut Subject, says: &str| {
        let before = fs::read(format!("/proc/{}/maps", subject.pid())).ok();
        let output = sandbox.outboard(&["attach", &subject.pid()]);
        assert!(output.status.code() == Some(125) && text(&output.stderr).contains(says), "{output:?}");
        assert_eq!(before, fs::read(format!("/proc/{}/maps", subject.pid())).ok());
        signal("CONT", &subject.child);
        assert!(!subject.ask("still there").is_empty());
    };
    for (flags, says) in [("-static", "statically linked"), ("-m32", "32-bit")] {
        let sandbox = Sandbox::new();
        let mut subject = Subject::start(sandbox.command(&build(&sandbox, "interactive.c", flags)));
        subject.ask("warm");
        refuses(&sandbox, &mut subject, says);
    }
    let sandbox = Sandbox::new();
    let program = build(&sandbox, "interactive.c", "");
    let mut subject = Subject::start(sandbox.command(&program));
    subject.ask("warm");
    signal("STOP", &subject.child);
    eventually("it stopped", || fs::read_to_string(format!("/proc/{}/stat", subject.pid())).unwrap().contains(") T "));
    refuses(&sandbox, &mut subject, "kill -CONT");
    let sandbox = sandbox.for_ordinary_user();
    if is_root() {
        refuses(&sandbox, &mut subject, "another user; run `sudo outboard attach");
    }
    let mut command = sandbox.command(&program);
    command.env("UNTRACEABLE", "1");
    let mut hidden = Subject::start(command);
    hidden.ask("warm");
    refuses(&sandbox, &mut hidden, "sudo outboard attach");
    let pid = hidden.pid();
    hidden.rest();
    assert!(text(&sandbox.outboard(&["attach", &pid]).stderr).contains("no such process"));
}

#[test]
fn a_loop_without_a_proof_runs_with_checks_until_it_detaches() {
    let sandbox = Sandbox::new();
    let mut command = sandbox.command(&build(&sandbox, "unprovable.c", ""));
    command.arg("asked");
    let mut subject = Subject::start(command);
    let (answer, untouched) = (subject.ask(""), subject.state());
    let attached = Attached::to(&subject, sandbox.command(OUTBOARD));
    (0..6).for_each(|_| assert_eq!(subject.ask(""), answer));
    signal("INT", &attached.command);
    assert!(attached.finish(&sandbox, "accelerated with checks") > 0);
    assert_eq!((subject.ask(""), subject.state().0), (answer, untouched.0));
}
