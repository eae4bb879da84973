//! Supervising takes over a process's signals, so this executable starts copies of itself as the launcher and the program.

use libtest_mimic::{Arguments, Trial};
use outboard_supervise::{Supervised, exit_like};
use std::io::{BufRead, BufReader, Read};
use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::process::{Command, Stdio};

const AS_LAUNCHER: &str = "--as-launcher";
const AS_COUNTER: &str = "--as-counter";

fn main() {
    let arguments: Vec<String> = std::env::args().collect();
    match arguments.get(1).map(String::as_str) {
        Some(AS_LAUNCHER) => {
            let mut program = Command::new(&arguments[2]);
            program.args(&arguments[3..]);
            exit_like(Supervised::spawn(program).unwrap().wait())
        }
        Some(AS_COUNTER) => return count_signals(),
        _ => {}
    }
    let trial = |name: &str, test: fn()| {
        Trial::test(name, move || {
            test();
            Ok(())
        })
    };
    let trials = vec![
        trial("the_launcher_ends_as_the_program_does", the_launcher_ends_as_the_program_does),
        trial("the_program_inherits_the_launchers_signals", the_program_inherits_the_launchers_signals),
        trial("each_signal_arrives_once", each_signal_arrives_once),
    ];
    libtest_mimic::run(&Arguments::from_args(), trials).exit()
}

fn this_executable() -> String {
    std::env::current_exe().unwrap().to_str().unwrap().into()
}

/// The launcher leads a process group of its own.
fn launcher(program: &[&str]) -> Command {
    let mut command = Command::new(this_executable());
    command.arg(AS_LAUNCHER).args(program).process_group(0);
    command
}

fn the_launcher_ends_as_the_program_does() {
    assert_eq!(launcher(&["sh", "-c", "exit 7"]).status().unwrap().code(), Some(7));
    assert_eq!(launcher(&["sh", "-c", "kill -TERM $$"]).status().unwrap().signal(), Some(libc::SIGTERM));
}

fn the_program_inherits_the_launchers_signals() {
    let supervised = [&this_executable(), AS_LAUNCHER];
    for setting in ["--default-signal", "--ignore-signal=PIPE,XFSZ,CHLD", "--block-signal=USR1"] {
        let shown = |prefix: &[&str]| {
            let show = ["grep", "-E", "^Sig(Blk|Ign)", "/proc/self/status"];
            String::from_utf8(Command::new("env").arg(setting).args(prefix).args(show).output().unwrap().stdout)
                .unwrap()
        };
        assert_eq!(shown(&[]).lines().count(), 2);
        assert_eq!(shown(&supervised), shown(&[]), "{setting}");
    }
}

/// Prints how many of the first real-time signal it gets before the second. These are queued, so none are merged.
fn count_signals() {
    // SAFETY: the set is a local, and this process has one thread.
    unsafe {
        let mut both = std::mem::zeroed();
        libc::sigaddset(&raw mut both, libc::SIGRTMIN());
        libc::sigaddset(&raw mut both, libc::SIGRTMIN() + 1);
        libc::sigprocmask(libc::SIG_BLOCK, &raw const both, std::ptr::null_mut());
        println!("ready");
        let mut count = 0;
        while libc::sigwaitinfo(&raw const both, std::ptr::null_mut()) == libc::SIGRTMIN() {
            count += 1;
        }
        println!("{count}");
    }
}

fn each_signal_arrives_once() {
    let mut launcher = launcher(&[&this_executable(), AS_COUNTER]).stdout(Stdio::piped()).spawn().unwrap();
    let mut output = BufReader::new(launcher.stdout.take().unwrap());
    let mut said = String::new();
    output.read_line(&mut said).unwrap();
    let alone = launcher.id() as i32;
    let group = -alone;
    // SAFETY: the launcher is our own child and not yet reaped, so the id and its group are still its own.
    unsafe {
        for target in [alone, group, group, alone, alone] {
            libc::kill(target, libc::SIGRTMIN());
        }
        libc::kill(alone, libc::SIGRTMIN() + 1);
    }
    output.read_to_string(&mut said).unwrap();
    assert!(launcher.wait().unwrap().success());
    assert_eq!(said, "ready\n5\n");
}
