//! The launcher is invisible: to pipes, terminals, signals and other launchers.

mod support;

use std::ffi::OsStr;
use std::fs;
use std::io::{BufRead, BufReader, Write};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::PermissionsExt;
use std::os::unix::process::ExitStatusExt;
use std::process::Stdio;
use support::{OUTBOARD, SIZE, Sandbox, eventually, hot, is_root, root, script, text};

#[test]
fn a_program_that_cannot_start_gets_one_line() {
    let sandbox = Sandbox::new();
    fs::write(sandbox.path("data"), "").unwrap();
    script(&sandbox, "orphan", "#!/no/such/shell");
    for (program, status, says) in [
        ("no-such-program", 127, "no such program"),
        ("./gone", 127, "no such program"),
        ("data", 127, "write ./data"),
        ("./orphan", 127, "interpreter"),
        ("./data", 126, "not executable"),
        ("/", 126, "folder"),
    ] {
        let output = sandbox.outboard(&["run", "--report", "report.json", "--", program]);
        assert_eq!((output.status.code(), text(&output.stderr).lines().count()), (Some(status), 1), "{output:?}");
        assert!(text(&output.stderr).contains(says) && !fs::exists(sandbox.path("report.json")).unwrap(), "{output:?}");
    }
    for options in [&["--threads", "0"][..], &["--report", "no/folder/report.json"], &["--summary", "--quiet"]] {
        assert_eq!(sandbox.outboard(&[&["run"], options, &["--", "touch", "ran"]].concat()).status.code(), Some(125));
        assert!(!fs::exists(sandbox.path("ran")).unwrap());
    }
}

#[test]
fn arguments_streams_status_and_preloads_pass_through() {
    let sandbox = Sandbox::new().with("LD_PRELOAD", "libm.so.6");
    let mut command = sandbox.command(OUTBOARD);
    command
        .args(["run", "--", "sh", "-c", "cat; printf %s \"$0\" >&2; echo ${LD_PRELOAD%%:*}; exit 42"])
        .arg(OsStr::from_bytes(b"\xff --quiet"));
    let mut child = command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
    child.stdin.take().unwrap().write_all(b"in\0put ").unwrap();
    let output = child.wait_with_output().unwrap();
    assert_eq!(
        (output.status.code(), &output.stdout[..], &output.stderr[..]),
        (Some(42), &b"in\0put libm.so.6\n"[..], &b"\xff --quiet"[..])
    );
}

#[test]
fn signals_to_the_launcher_reach_the_program() {
    let sandbox = Sandbox::new();
    for (signal, expected) in [("USR1", (Some(9), None)), ("TERM", (None, Some(15))), ("KILL", (None, Some(9)))] {
        let mut command = sandbox.command(OUTBOARD);
        command.args(["run", "--", "sh", "-c", "trap 'exit 9' USR1; echo ready; while :; do :; done"]);
        let mut child = command.stdout(Stdio::piped()).spawn().unwrap();
        let mut lines = BufReader::new(child.stdout.take().unwrap()).lines();
        lines.next();
        sandbox.plain(&["sh", "-c", &format!("kill -{signal} {}", child.id())]);
        // The pipe closes only when the program is gone too.
        assert!(lines.next().is_none());
        let status = child.wait().unwrap();
        assert_eq!((status.code(), status.signal()), expected);
    }
}

#[test]
fn each_signal_arrives_once_and_stops_are_shared() {
    let sandbox = Sandbox::new();
    let program = sandbox.build(&root().join("tests/programs/signalled.c"), "gcc -O2", "signalled");
    for leads in ["group", "session"] {
        let [plain, aided] = [&[][..], &[OUTBOARD, "run", "--"]]
            .map(|launcher| sandbox.plain(&[&[&program, leads], launcher, &[&program, "job"]].concat()));
        assert!(plain.status.success() && text(&plain.stdout).contains("in turn: 300 times"), "{plain:?}");
        assert_eq!(text(&plain.stdout), text(&aided.stdout));
    }
}

#[test]
fn no_child_hears_from_the_loader() {
    let sandbox = Sandbox::new().with("LD_PRELOAD", "libm.so.6");
    fs::set_permissions(sandbox.path(""), fs::Permissions::from_mode(0o755)).unwrap();
    let source = "#include <stdio.h>\n#include <stdlib.h>\nint main(int n, char **a) { printf(\"%d %s %.9s\\n\", n, a[1], getenv(\"LD_PRELOAD\")); }";
    fs::write(sandbox.path("child.c"), source).unwrap();
    for (name, build) in [("child", "gcc"), ("small", "gcc -m32")] {
        sandbox.build(sandbox.path("child.c").as_ref(), build, name);
    }
    sandbox.build(&root().join("tests/programs/parent.c"), "gcc -O2", "parent");
    sandbox.build(&root().join("tests/programs/parent.c"), "gcc -O2 -static", "static");
    script(&sandbox, "script", "#!./small");
    let jail = "mkdir jail && cp child jail && cp --parents /bin/sh $(ldd child | grep -o '/[^ ]*') jail";
    assert!(sandbox.plain(&["sh", "-c", jail]).status.success());
    let mut lines = vec![
        "\"$@\" ./parent cache ./child a",
        "\"$@\" ./parent nothing ./script a",
        "\"$@\" ./script",
        "\"$@\" sh -c './static nothing ./small a'",
        "\"$@\" ./parent daemon ./child a; rm -rf cache; touch reaped",
        "for n in 1 2 3 4 5 6 7 8 9; do \"$@\" sh -c './child a &'; done",
        "\"$@\" unshare -r ./parent root ./child a",
        "\"$@\" unshare -rm sh -c 'mkdir -p cache; mount -t tmpfs none cache; ./child a'",
        "\"$@\" unshare -rmpf --mount-proc ./parent nothing ./child a",
    ];
    if is_root() {
        lines.extend(["\"$@\" ./parent user ./child a", "\"$@\" setpriv --reuid 65534 ./child a"]);
    }
    // With a space in the cache's path, the agent is in the launcher's memory.
    for cache in ["cache", "odd cache"] {
        for line in &lines {
            let line = format!("rm -f reaped; export OUTBOARD_CACHE_DIR='{cache}'; {line}");
            let [plain, aided] = [&[][..], &[OUTBOARD, "run", "--"]]
                .map(|launcher| sandbox.plain(&[&["sh", "-c", &line, "sh"], launcher].concat()));
            assert!(plain.stderr.is_empty() && text(&plain.stdout).contains(" libm.so.6\n"), "{line}: {plain:?}");
            assert_eq!(plain, aided, "{line}");
        }
    }
}

#[test]
fn children_that_can_load_the_agent_get_it() {
    let sandbox = Sandbox::new();
    sandbox.build(&root().join("tests/programs/parent.c"), "gcc -O2", "parent");
    script(&sandbox, "script", "#!/bin/sh\ngrep -m 1 -c agent /proc/self/maps");
    let output = sandbox.outboard(&["run", "--", "./parent", "nothing", &sandbox.path("script"), "a"]);
    assert_eq!(text(&output.stdout).lines().filter(|line| *line == "1").count(), 13, "{output:?}");
}

#[test]
fn a_shell_can_stop_continue_and_interrupt_it_on_a_terminal() {
    let sandbox = Sandbox::new();
    let program = sandbox.build(&root().join("tests/programs/interactive.c"), "gcc -O2", "interactive");
    let driver = root().join("tests/programs/terminal.py");
    let [plain, aided] = [&[][..], &[OUTBOARD, "run", "--report", "report.json", "--quiet", "--"]]
        .map(|launcher| sandbox.plain(&[&["python3", driver.to_str().unwrap()], launcher, &[&program]].concat()));
    assert!(plain.status.success() && text(&plain.stdout).contains("stopped: True\n"), "{plain:?}");
    assert_eq!(plain, aided);
    assert!(fs::read_to_string(sandbox.path("report.json")).unwrap().contains("accelerated"));
}

#[test]
fn timeout_and_closed_pipes_end_it_as_they_would_alone() {
    let sandbox = Sandbox::new();
    sandbox.build(&root().join("benches/programs/jacobi2d.c"), "gcc -O2", "long");
    for line in [
        "timeout 1 \"$@\" ./long 500 100000000; echo $?",
        "timeout -s KILL --foreground 1 \"$@\" ./long 500 100000000 | cat; echo ${PIPESTATUS[0]}",
        "\"$@\" yes | head -n 2; echo ${PIPESTATUS[0]}",
        "trap '' PIPE INT; \"$@\" grep -E 'SigIgn|SigBlk' /proc/self/status",
        "\"$@\" sh -c 'exec >&- 2>&- 7>&-; until [ -e read ]; do sleep .01; done; rm read' 2>&1 7>&1 | (timeout 20 cat; echo $?; touch read)",
        "setsid -w \"$@\" bash -c 'sleep 20 & kill -- -$$; echo missed'; echo $?",
        "\"$@\" ls /proc/self/fd <&- 7</dev/null",
        "\"$@\" sh -c 'test -e /proc/self/fd/2; echo $?' 2>&-",
    ] {
        let [plain, aided] = [&[][..], &[OUTBOARD, "run", "--"]]
            .map(|launcher| sandbox.plain(&[&["bash", "-c", line, "bash"], launcher].concat()));
        assert_eq!(text(&plain.stdout), text(&aided.stdout), "{line}");
    }
}

#[test]
fn a_killed_launcher_leaves_no_process_and_no_file() {
    let sandbox = Sandbox::new();
    let program = sandbox.build(&root().join("benches/programs/jacobi2d.c"), "gcc -O2", "long");
    fs::create_dir(sandbox.path("tmp")).unwrap();
    let mut command = sandbox.command(OUTBOARD);
    let mut launcher =
        command.env("TMPDIR", sandbox.path("tmp")).args(["run", "--", &program, "500", "100000000"]).spawn().unwrap();
    let mut children: Vec<String> = Vec::new();
    eventually("the program, the witness and the worker ran, and a kernel was stored", || {
        let threads = fs::read_dir(format!("/proc/{}/task", launcher.id())).unwrap().flatten();
        let lists: Vec<String> =
            threads.filter_map(|thread| fs::read_to_string(thread.path().join("children")).ok()).collect();
        children = lists.iter().flat_map(|list| list.split_whitespace()).map(String::from).collect();
        children.len() == 3 && text(&sandbox.outboard(&["cache", "list"]).stdout).contains("long+")
    });
    launcher.kill().and_then(|()| launcher.wait()).unwrap();
    let is_gone =
        |pid: &String| fs::read_to_string(format!("/proc/{pid}/stat")).ok().is_none_or(|stat| stat.contains(") Z "));
    eventually("they ended", || children.iter().all(is_gone));
    assert_eq!(fs::read_dir(sandbox.path("tmp")).unwrap().count(), 0);
    let is_whole = |name: String| name.ends_with(".entry") || name.ends_with(".agent");
    assert!(
        fs::read_dir(sandbox.path("cache"))
            .unwrap()
            .all(|entry| is_whole(entry.unwrap().file_name().into_string().unwrap()))
    );
}

#[test]
fn setuid_and_32_bit_programs_run_unaided_and_the_summary_says_why() {
    let sandbox = Sandbox::new();
    let small = sandbox.build(&root().join("benches/programs/product_ijk.c"), "gcc -O2 -m32", "small");
    let own = sandbox.build(&root().join("benches/programs/product_ijk.c"), "gcc -O2", "privileged");
    fs::set_permissions(&own, fs::Permissions::from_mode(0o4755)).unwrap();
    let privileged = if is_root() { [own.as_str(), "200"] } else { ["su", "--version"] };
    let sandbox = sandbox.for_ordinary_user();
    for (command, why) in [([small.as_str(), "200"], "32-bit"), (privileged, "setuid")] {
        assert!(sandbox.aided(&[], &command).like(&sandbox.plain(&command)).says(why));
        assert!(text(&sandbox.outboard(&[&["run", "--summary", "--"][..], &command].concat()).stderr).contains(why));
    }
    let command = ["sh", "-c", "\"$0\" 200; \"$1\" \"$2\"; true", &small, privileged[0], privileged[1]];
    sandbox.aided(&[], &command).like(&sandbox.plain(&command));
}

#[test]
fn a_full_or_read_only_cache_costs_only_the_caching() {
    let (sandbox, program, plain) = hot();
    // A file-size limit makes every write fail, as a full disk does.
    let line = "ulimit -f 0; exec \"$0\" run --summary -- \"$@\"";
    let limited = sandbox.plain(&["sh", "-c", line, OUTBOARD, &program, SIZE]);
    assert_eq!((&limited.stdout, limited.status), (&plain.stdout, plain.status));
    if sandbox.plain(&["unshare", "-rm", "true"]).status.success() {
        let line = "mkdir -p cache && mount -t tmpfs -o size=4k,mode=700 none cache && exec \"$@\"";
        let small = ["unshare", "-rm", "sh", "-c", line, "sh", OUTBOARD, "run", "--summary", "--", &program, SIZE];
        let output = sandbox.plain(&small);
        assert!(output.stdout == plain.stdout && text(&output.stderr).contains("accelerated: "), "{output:?}");
    }
    let sandbox = sandbox.for_ordinary_user();
    assert!(sandbox.plain(&["mkdir", "-m", "500", "locked"]).status.success());
    let cache = sandbox.path("locked");
    assert!(sandbox.with("OUTBOARD_CACHE_DIR", &cache).aided(&[], &[&program, SIZE]).like(&plain).launches() > 0);
}

#[test]
fn one_launcher_may_run_another_under_limits() {
    let (sandbox, program, plain) = hot();
    let line = "ulimit -v 1500000; ulimit -n 16; exec taskset -c \"$(grep -oP 'Cpus_allowed_list:\\s*\\K\\d+' /proc/self/status)\" \"$@\"";
    let inner = ["sh", "-c", line, "sh", OUTBOARD, "run", "--report", "inner.json", "--", &program, SIZE];
    sandbox.aided(&[], &inner).like(&plain);
    assert!(fs::read_to_string(sandbox.path("inner.json")).unwrap().contains("accelerated"));
}

#[test]
fn the_agent_calls_no_point_of_cancellation() {
    // The names that POSIX lists, and glibc's for the same calls. Each may have a suffix.
    const POINTS: &str = "accept aio_suspend clock_nanosleep close connect creat epoll_ fallocate fcntl fdatasync fsync \
        getrandom lockf mq_ msg msync nanosleep open pause poll ppoll pread pselect pthread_cond_wait pthread_join \
        pthread_cond_timedwait pthread_testcancel pwrite read recv select sem_ send sigsuspend sigtimedwait sigwait sleep \
        system tcdrain usleep wait write";
    const LOOKALIKES: [&str; 4] = ["closedir", "opendir", "readdir64", "readlink"];
    let sandbox = Sandbox::new();
    let listing = "nm -D --undefined-only --format=just-symbols --without-symbol-versions $(grep -o -m1 '/.*agent$' /proc/$$/maps)";
    let imports = text(&sandbox.outboard(&["run", "--", "sh", "-c", listing]).stdout);
    assert!(imports.lines().any(|name| name == "mprotect"), "{imports}");
    let is_point = |name: &&str| POINTS.split(' ').any(|point| name.starts_with(point)) && !LOOKALIKES.contains(name);
    assert_eq!(imports.lines().filter(is_point).collect::<Vec<_>>(), [""; 0]);
}
