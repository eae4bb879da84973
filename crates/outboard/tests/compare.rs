//! `outboard compare`: what it finds, what each run starts from, and what the user's files are left as.

mod support;

use std::fs;
use std::os::unix::fs::MetadataExt;
use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::process::{Child, Output, Stdio};
use support::{OUTBOARD, SIZE, Sandbox, eventually, root, text};

/// In scripts, `$side` is `alone` or `aided`.
const SIDE: &str = "side=alone; [ -z \"$LD_PRELOAD\" ] || side=aided; set -e";

/// A folder of an ordinary user's, and another for the copies.
struct Job {
    sandbox: Sandbox,
    elsewhere: Sandbox,
}

struct Compared {
    status: Option<i32>,
    said: String,
    warned: String,
}

impl Compared {
    fn of(output: Output) -> Compared {
        Compared { status: output.status.code(), said: text(&output.stdout), warned: text(&output.stderr) }
    }

    #[track_caller]
    fn expect(self, status: i32, parts: &[&str]) -> Compared {
        let has_all = parts.iter().all(|part| self.said.contains(part));
        assert!(self.status == Some(status) && has_all, "{:?}\n{}{}", self.status, self.said, self.warned);
        self
    }
}

impl Job {
    fn new(setup: &str) -> Job {
        let elsewhere = Sandbox::new().for_ordinary_user();
        let sandbox = Sandbox::new().for_ordinary_user().with("TMPDIR", &elsewhere.path(""));
        let job = Job { sandbox, elsewhere };
        job.shell(setup);
        job
    }

    fn shell(&self, script: &str) -> String {
        let output = self.sandbox.plain(&["sh", "-ec", script]);
        assert!(output.status.success(), "{output:?}");
        text(&output.stdout)
    }

    fn start(&self, options: &[&str], script: &str) -> Child {
        let mut command = self.sandbox.command(OUTBOARD);
        command.arg("compare").args(options).args(["--", "sh", "-c", &format!("{SIDE}\n{script}")]);
        command.stdout(Stdio::piped()).stderr(Stdio::piped()).process_group(0).spawn().unwrap()
    }

    fn compare(&self, options: &[&str], script: &str) -> Compared {
        Compared::of(self.start(options, script).wait_with_output().unwrap())
    }

    fn read(&self, name: &str) -> String {
        fs::read_to_string(self.sandbox.path(name)).unwrap_or_else(|error| format!("{:?}", error.kind()))
    }

    fn wait_for(&self, name: &str) {
        eventually(name, || fs::exists(self.sandbox.path(name)).unwrap());
    }

    /// The folders of copies that are left.
    fn stores(&self) -> Vec<String> {
        let entries = fs::read_dir(self.elsewhere.path("")).unwrap().map(|entry| entry.unwrap().path());
        entries.map(|path| path.to_str().unwrap().to_owned()).filter(|path| path.contains("outboard-compare")).collect()
    }

    fn copy(&self, shelf: &str, name: &str) -> String {
        fs::read_to_string(format!("{}/{shelf}{}", self.stores()[0], self.sandbox.path(name))).unwrap()
    }

    /// All that there is to know of the files, but their times.
    fn listing(&self) -> String {
        self.shell(
            "find . -path ./cache -prune -o ! -type d -printf '%p %y %m %n %l\\n' -o -printf '%p %m\\n' | sort
            find . -path ./cache -prune -o -type f -exec cksum {} + | sort",
        )
    }
}

fn signal(name: &str, target: String) {
    assert!(Sandbox::new().plain(&["sh", "-c", &format!("kill -{name} {target}")]).status.success());
}

#[test]
fn files_that_differ_are_shown_and_the_first_runs_are_left() {
    let job = Job::new("echo old >victim; echo old >edited");
    let far = job.elsewhere.path("far");
    let script = format!(
        "printf 'a\\n%s\\nc\\n' $side >text; printf '\\0\\0\\0%s' $side >binary; echo same >same; sh -c \"echo $side >{far}\"
        ln -s $side link; : >mode; echo $side >&2
        if [ $side = aided ]; then rm victim; : >extra; chmod 600 mode; else echo new >edited; chmod 640 mode; fi"
    );
    let expected = [
        "standard error differs from line 1 on (- alone, + with Outboard):\n  -1: alone\n  +1: aided\n",
        "text differs from line 2 on (- alone, + with Outboard):\n  -2: alone\n  +2: aided\n",
        "binary differs from offset 4 on\n",
        &format!("{far} differs from line 1 on"),
        "victim is unchanged alone, and removed with Outboard\n",
        "extra is missing alone, and written with Outboard\n",
        "edited differs from line 1 on (- alone, + with Outboard):\n  -1: new\n  +1: old\n",
        "link is a link to alone alone, and a link to aided with Outboard\n",
        "mode has the permissions 640 alone, and 600 with Outboard\n",
        "result:        different: standard error, ",
        " and 6 more\n",
    ];
    let compared = job.compare(&[], &script).expect(1, &expected);
    assert!(!compared.said.contains("identical") && compared.said.contains(&job.stores()[0]), "{}", compared.said);
    let left = ["text", "victim", "edited", "extra"].map(|name| job.read(name));
    assert_eq!(left, ["a\nalone\nc\n", "old\n", "new\n", "NotFound"]);
    assert_eq!(job.copy("run2-after", "text"), "a\naided\nc\n");
}

#[test]
fn every_run_has_the_same_start_and_the_files_end_as_after_one() {
    let setup = "mkdir -p tree/deep out real gone/sub; for name in log input tree/deep/leaf out/result real/x gone/x \
        gone/sub/y twin single one two locked; do echo $name >$name; done; ln twin other-twin; ln -s real/x pointer
        ln -s absent dangling; chmod 444 locked; touch -d 2001-01-01 log one; mkfifo pipe; echo 1 >state";
    for script in [
        "stat -c %Y log; echo more >>log; cat log",
        "set -C; echo first >fresh; mkdir folder; ln -s fresh shortcut",
        "read step <state; echo $((step + 1)) >state.new; mv state.new state; cat state",
        "gzip -n input; mv input.gz out",
        "ls -lR --time-style=+ tree; rm -r tree pipe",
        "ls -i out; mv out out.old; mkdir out; echo new >out/result; echo more >>out.old/result",
        "echo a >>twin; echo b >>other-twin; ln single second; echo c >>second; cat twin single",
        "stat -c %h twin; rm twin other-twin",
        "echo a >>pointer; echo b >>dangling; cat real/x absent",
        "readlink dangling; mv dangling moved; mv pointer locked",
        "ls gone real; mv real/x gone/sub; rmdir real; mv gone/sub real",
        "stat -c %Y one; mv one swap; mv two one; mv swap two; cat one",
        "stat -c %a locked; chmod u+w locked; echo a >>locked; chmod 400 locked; mkdir shut; : >shut/in; chmod 500 shut",
        "cat gone/x; rm -r gone; ln -s real gone; cat gone/x",
        "rm log; mkdir log; echo a >log/a; rm -r out; echo b >out",
        "cd tree/deep; echo a >>../../log; echo b >\"$(printf 'odd\\377\\nname')\"; echo c >/dev/stdout || :",
        "ls tree; find . -mindepth 1 -delete",
    ] {
        let (job, once) = (Job::new(setup), Job::new(setup));
        once.shell(script);
        let compared = job.compare(&["--repeat", "2"], script).expect(0, &["result:        identical output"]);
        assert!(!compared.said.contains("not everything"), "{script}\n{}", compared.said);
        assert_eq!(job.listing(), once.listing(), "{script}");
        assert_eq!(job.stores(), [""; 0]);
    }
}

#[test]
fn what_is_edited_or_renamed_keeps_its_inode() {
    let job = Job::new("mkdir folder; echo a >folder/inner; echo b >log");
    let inodes = |names: [&str; 3]| names.map(|name| fs::metadata(job.sandbox.path(name)).unwrap().ino());
    let before = inodes(["folder", "folder/inner", "log"]);
    job.compare(&[], "mv folder moved; echo c >>log").expect(0, &["3 identical files"]);
    assert_eq!(inodes(["moved", "moved/inner", "log"]), before);
}

#[test]
fn a_static_program_with_unusual_calls_is_followed() {
    let job = Job::new("mkdir left right; for name in reopened mapped cut left/one right/two; do echo 1 >$name; done");
    let program = job.sandbox.build(&root().join("tests/programs/file_changes.c"), "gcc -O1 -static", "changes");
    let compared = Compared::of(job.sandbox.outboard(&["compare", "--repeat", "2", &program]));
    compared.expect(0, &["identical output, 211 identical files, and exit status: 0\n"]);
    assert_eq!([job.read("mapped"), job.read("reopened")], ["2\n", "1\n+"]);
}

#[test]
fn a_watched_program_is_accelerated_and_outboards_own_files_are_not_its() {
    let job = Job::new("");
    let program = job.sandbox.build(&root().join("benches/programs/product_ijk.c"), "gcc -O2", "hot");
    let mut command = job.sandbox.command(OUTBOARD);
    command.args(["compare", "--report", "report.json", "sh", "-c", "rm -f *.json; \"$0\" $1 >result", &program, SIZE]);
    assert!(command.stdout(fs::File::create(job.sandbox.path("said")).unwrap()).status().unwrap().success());
    let said = job.read("said");
    assert!(said.contains("accelerated: ") && said.contains("identical output, "), "{said}");
    assert!(job.read("report.json").contains("\"accelerated\"") && job.read("result").len() > 1);
}

#[test]
fn lines_and_files_can_be_ignored_and_a_pattern_that_matched_nothing_says_so() {
    let job = Job::new("");
    let script = "echo took $side; echo value; printf 'x\\n-t %s\\n' $side >table; set -C; echo $side >run.log";
    job.compare(&["--ignore", "^took", "--ignore-file", "*.log"], script).expect(1, &["different: table\n"]);
    job.shell("rm -r run.log table $TMPDIR/*");
    let lines = ["^took", "-t a", "^value$", "^x", "tok"].map(|pattern| ["--ignore", pattern]);
    let options = [lines.as_flattened(), &["--ignore-file", "*.log", "--ignore-file", "*.tmp"]].concat();
    let verdict = "identical output, 1 identical file, and exit status: 0, apart from what is ignored\n";
    assert_eq!(
        job.compare(&options, script).expect(0, &[verdict]).warned,
        "outboard: --ignore tok matched no line of the output or of a text file\n\
         outboard: --ignore-file *.tmp matched no file that the program changed\n"
    );
    assert_eq!(job.stores(), [""; 0]);
    for bad in [["--ignore", "("], ["--ignore", ""], ["--ignore-file", "["], ["--repeat", "0"]] {
        job.compare(&bad, ": >ran").expect(125, &[]);
    }
    assert_eq!(job.read("ran"), "NotFound");
}

#[test]
fn pairs_take_turns_and_a_program_that_differs_from_itself_is_told_apart() {
    let job = Job::new("");
    job.compare(&["--repeat", "3", "--no-files"], "printf '%s ' $side >>order")
        .expect(0, &["pairs:         3,", " to "]);
    assert_eq!(job.read("order"), "alone aided alone aided alone aided ");
    let expected = ["(- alone, + alone again)", "also differs from run to run without Outboard: id\n"];
    job.compare(&["--repeat", "3"], "echo $$ >id").expect(1, &expected);
    let failed = job.compare(&["--repeat", "3"], "echo a >>log; exit 3").expect(2, &["both runs failed"]);
    assert!(!failed.said.contains("pairs") && job.read("log") == "a\n");
}

#[test]
fn what_others_write_meanwhile_is_never_undone() {
    let job = Job::new("echo old >shared; echo old >held; echo old >input");
    let held = fs::File::options().append(true).open(job.sandbox.path("held")).unwrap();
    let mut holder = job.sandbox.command("cat").stdin(Stdio::piped()).stdout(held).spawn().unwrap();
    let script = "echo $side >>shared; echo $side >>held; : <>input; mkdir -p out; : >out/ready
        until [ -e go ]; do sleep 0.01; done";
    let running = job.start(&[], script);
    job.wait_for("out/ready");
    job.shell("echo other >>shared; echo mine >out/notes; echo edited >saved; mv saved input; echo mine >go");
    let note = "since something else writes there too: held, input, out and 1 more\n";
    Compared::of(running.wait_with_output().unwrap()).expect(0, &[note, "but not everything was compared"]);
    let left = ["shared", "held", "input", "out/notes", "go"].map(|name| job.read(name));
    assert_eq!(left, ["old\nalone\nother\naided\n", "old\nalone\naided\n", "edited\n", "mine\n", "mine\n"]);
    holder.wait().unwrap();
}

#[test]
fn an_interrupt_leaves_the_first_runs_files_even_if_the_program_catches_it() {
    for (side, left) in [("alone", "old\nalone\n"), ("aided", "old\nalone\ndone\n")] {
        let job = Job::new("echo old >log");
        let script = format!(
            "trap 'exit 0' TERM; echo $side >>log
            if [ $side = {side} ]; then : >ready; while :; do sleep 0.01 || :; done; fi; echo done >>log"
        );
        let running = job.start(&[], &script);
        job.wait_for("ready");
        // Tests that run in the background inherit an ignored `SIGINT`.
        signal("TERM", format!("-{}", running.id()));
        assert_eq!(running.wait_with_output().unwrap().status.signal(), Some(15));
        assert_eq!(job.read("log"), left);
    }
}

#[test]
fn a_kill_leaves_every_version_on_disk_and_children_able_to_write() {
    let job = Job::new("echo old >log");
    let script = "echo $side >>log; [ $side = aided ] || exit 0
        (: >ready; for try in $(seq 600); do [ -e go ] && break; sleep 0.1; done; echo late >late) & wait";
    let mut running = job.start(&[], script);
    job.wait_for("ready");
    running.kill().and_then(|()| running.wait()).unwrap();
    assert_eq!([job.copy("run1-before", "log"), job.copy("run1-after", "log")], ["old\n", "old\nalone\n"]);
    job.shell(": >go");
    job.wait_for("late");
}

#[test]
fn a_late_child_is_waited_for_and_a_daemon_is_not() {
    let job = Job::new("");
    job.compare(&[], "(sleep 0.2; echo $side >late) &").expect(1, &["different: late\n"]);
    let daemon = "(for try in $(seq 600); do [ -e go ] && break; sleep 0.1; done; : >$side) &";
    job.compare(&[], daemon).expect(0, &["left processes running"]);
    job.shell(": >go");
    ["alone", "aided"].into_iter().for_each(|name| job.wait_for(name));
}

#[test]
fn a_file_that_cannot_be_copied_stops_the_comparison_and_nothing_is_undone() {
    // It can be written and not read.
    let job = Job::new("echo old >secret; chmod 200 secret");
    let script = "echo $side >>secret; echo $side >other";
    let refused = job.compare(&[], script).expect(125, &[]);
    assert!(refused.warned.contains("cannot keep a copy of") && refused.warned.contains("--no-files"));
    assert_eq!((job.read("other"), job.stores().len()), ("alone\n".into(), 0));
    job.compare(&["--ignore-file", "secret"], "echo a >>secret").expect(0, &["no copy could be kept: secret"]);
    assert_eq!(job.shell("chmod 600 secret; cat secret"), "old\nalone\na\na\n");
}

#[test]
fn the_program_cannot_remove_the_copies() {
    let job = Job::new("echo old >log");
    job.compare(&[], "echo new >>log; rm -rf $TMPDIR/* 2>/dev/null || :; mv log $TMPDIR").expect(0, &["identical"]);
    assert_eq!(fs::read_to_string(job.elsewhere.path("log")).unwrap(), "old\nnew\n");
}

#[test]
fn inherited_inputs_are_rewound_and_what_is_not_compared_is_said() {
    let sandbox = Sandbox::new();
    let shell = |line: &str| Compared::of(sandbox.plain(&["sh", "-c", line, OUTBOARD]));
    shell("echo row >table; \"$0\" compare sh -c 'cat <&3; echo a >&4' 3<table 4>log")
        .expect(0, &["identical output", "written to descriptor 4 is neither compared nor undone"]);
    // Only one process can listen to a program's system calls.
    shell("\"$0\" compare --ignore-file inner sh -c '\"$0\" compare true >inner' \"$0\"; cat inner")
        .expect(0, &["files were neither compared nor put back, since something else already supervises"]);
}
