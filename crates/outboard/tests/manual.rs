//! Runs each `sh` block of the README and of `docs/` as it stands, and reads the man pages and completions.
//!
//! A page's blocks share one folder, which has `examples/` and the files that the page asks its reader for. Each block
//! gets a network of its own. Lines that install Outboard must be those that `scripts/prove-install.sh` runs.

#[path = "../../onnx/tests/support/mod.rs"]
mod models;
mod support;

use libtest_mimic::{Arguments, Trial};
use std::fs;
use std::path::Path;
use support::{OPENCV, OUTBOARD, Sandbox, is_root, root, script, text};

const INSTALLERS: [&str; 3] = ["make ", "cargo ", "sudo "];
const PORT: &str = "/dev/ttyUSB1";
const PROLOGUE: &str = "ip link set lo up; trap 'kill $(jobs -p) 2>&- || true' EXIT";
/// A reader types the next line once the server has spoken.
const AWAIT_SERVER: &str = "until ss --listening --tcp | grep --quiet LISTEN; do kill -0 $!; sleep 0.05; done";
const MPI_SETTINGS: [(&str, &str); 5] = [
    ("OMPI_ALLOW_RUN_AS_ROOT", "1"),
    ("OMPI_ALLOW_RUN_AS_ROOT_CONFIRM", "1"),
    ("OMPI_MCA_rmaps_base_oversubscribe", "1"),
    ("OMPI_MCA_hwloc_base_binding_policy", "none"),
    ("OMPI_MCA_btl", "self,vader"),
];

fn blocks(page: &str) -> impl Iterator<Item = &str> {
    page.split("```sh\n").skip(1).map(|rest| rest.split("```").next().unwrap())
}

/// A program that takes its sizes as arguments, behind a script that needs none.
fn program(sandbox: &Sandbox, name: &str, source: &str, compiler: &str, arguments: &str) {
    sandbox.build(&root().join("benches/programs").join(source), compiler, &format!("{name}.real"));
    script(sandbox, name, &format!("#!/bin/sh\nexec \"$0.real\" {arguments}"));
}

/// A stand-in for the network, with the same input.
fn photos_and_their_model(sandbox: &Sandbox) {
    let mut builder = models::Builder::new(&[3, 224, 224]);
    let map = builder.weighted("x", &[8, 3, 7, 7], &[("strides", &[2, 2])]);
    builder.node("GlobalAveragePool", &[&map], &[]);
    fs::write(sandbox.path("resnet18.onnx"), builder.bytes()).unwrap();
    fs::create_dir(sandbox.path("photos")).unwrap();
    let draw = "import cv2, numpy; cv2.imwrite('photos/grey.jpg', numpy.full((300, 400, 3), 99, 'u1'))";
    assert!(sandbox.plain(&["/usr/bin/python3", "-c", draw]).status.success());
}

fn folder_for(page: &str) -> Sandbox {
    // The tests of hardware share their cache.
    let sandbox = if page.contains("cache clear") { Sandbox::new().impatient() } else { Sandbox::new().for_hardware() };
    let sandbox = MPI_SETTINGS.iter().fold(sandbox, |sandbox, (name, value)| sandbox.with(name, value));
    assert!(sandbox.plain(&["cp", "-r", root().join("examples").to_str().unwrap(), "."]).status.success());
    if page.contains("./program") {
        program(&sandbox, "program", "jacobi2d.c", "gcc -O2", "301 900");
    }
    if page.contains("./app") {
        program(&sandbox, "app", "vision.cpp", &format!("gcc -O2 {OPENCV}"), "4 48 24 hog");
    }
    if page.contains("resnet18.onnx") {
        photos_and_their_model(&sandbox);
    }
    sandbox
}

fn run(sandbox: &Sandbox, lines: &[String]) {
    let folder = Path::new(OUTBOARD).parent().unwrap().display();
    let body = format!("PATH='{folder}':$PATH; {PROLOGUE}\n{}", lines.join("\n"));
    let output = sandbox.plain(&["unshare", if is_root() { "-n" } else { "-rn" }, "bash", "-exc", &body]);
    let said = text(&output.stderr);
    assert!(output.status.success() && !said.contains("ran unaided:"), "{body}\n{}{said}", text(&output.stdout));
}

fn follow(page: &str) {
    let (sandbox, proof) = (folder_for(page), fs::read_to_string(root().join("scripts/prove-install.sh")).unwrap());
    for block in blocks(page) {
        // It has the design that an earlier block left in `hardware`.
        let board = block.contains(PORT).then(|| sandbox.board_in("hardware", 1000));
        let mut lines = Vec::new();
        for line in block.lines().map(|line| line.split(" #").next().unwrap().trim()) {
            if INSTALLERS.iter().any(|start| line.starts_with(start)) {
                assert!(proof.contains(line.trim_start_matches("sudo ")), "prove-install.sh does not run `{line}`");
            } else if line.ends_with(" PID") {
                lines.extend(["./program.real 301 20000 &", "sleep 0.2", &line.replace("PID", "$!")].map(String::from));
            } else {
                lines.push(board.as_ref().map_or(line.into(), |board| line.replace(PORT, &board.port)));
                lines.extend(line.ends_with('&').then(|| AWAIT_SERVER.into()));
            }
        }
        run(&sandbox, &lines);
    }
}

fn links_lead_somewhere(path: &Path, page: &str) {
    let targets = page.split("](").skip(1).map(|rest| rest.split(')').next().unwrap());
    for target in targets.filter(|target| !target.contains("://")) {
        let (file, anchor) = target.split_once('#').unwrap_or((target, ""));
        let file = if file.is_empty() { path.into() } else { path.parent().unwrap().join(file) };
        let has_heading = || {
            let slug = |line: &str| {
                Some(line.strip_prefix('#')?.trim_start_matches(['#', ' ']).to_lowercase().replace(' ', "-"))
            };
            fs::read_to_string(&file).unwrap().lines().filter_map(slug).any(|slug| slug == anchor)
        };
        assert!(file.exists() && (anchor.is_empty() || has_heading()), "the link to {target} leads nowhere");
    }
}

fn man_pages_and_completions() {
    let checks = [
        "outboard man-pages man",
        "man --local-file man/outboard.1 | grep outboard-infer",
        "man --local-file man/outboard-run.1 | grep -e --engine",
        "outboard completions zsh | zsh -n",
        "outboard completions fish | grep -e '-l no-cache'",
        "source <(outboard completions bash)",
        "COMP_WORDS=(outboard in) COMP_CWORD=1; _outboard outboard in outboard",
        "test \"${COMPREPLY[*]}\" = infer",
    ];
    run(&Sandbox::new(), &checks.map(String::from));
}

fn main() -> std::process::ExitCode {
    let trial = |name: String, test: Box<dyn FnOnce() + Send>| {
        Trial::test(name, move || {
            test();
            Ok(())
        })
    };
    let docs = fs::read_dir(root().join("docs")).unwrap().map(|entry| entry.unwrap().path());
    let pages = docs.filter(|path| path.extension().is_some_and(|ending| ending == "md"));
    let mut trials = vec![trial("man pages and completions".into(), Box::new(man_pages_and_completions))];
    for path in pages.chain(["README.md", "ARCHITECTURE.md"].map(|name| root().join(name))) {
        let (name, page) = (path.file_name().unwrap().to_string_lossy().into(), fs::read_to_string(&path).unwrap());
        let test = move || {
            links_lead_somewhere(&path, &page);
            follow(&page);
        };
        trials.push(trial(name, Box::new(test)));
    }
    libtest_mimic::run(&Arguments::from_args(), trials).exit_code()
}
