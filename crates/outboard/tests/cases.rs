//! Compiles each program in `tests/cases` and `benches/programs`, and runs it alone, with an empty cache and with a
//! full one. The three runs must agree, and Outboard must have done what the case expects. Root runs the cases
//! in `harmless` as an ordinary user too.
//!
//! Comments at the top of a case direct this:
//! - `build: COMPILER FLAGS`, once for each build (default `gcc -O2`);
//! - `library: NAME FLAGS` also builds the file as a shared library, which the program links if NAME starts with `./`;
//! - `expect: accelerated`, `expect: same`, or `expect: says TEXT` for a reason in the report;
//! - `expect: checked` for a loop that runs with checks, also in tiny chunks and under `--verify`, and
//!   `expect: kernels inside` for proved kernels that run in its chunks;
//! - `expect: reuses memory` for freed pages that are kept and handed out again;
//! - `expect: never TEXT` for what no reason may say, because it is not true of the case;
//! - `expect: uses TEXT` for what the dump of an accelerated nest holds;
//! - `expect: reason_code CODE`, and the same for `instruction`, `caller`, `source` and `hint`, for what a field of a
//!   region holds.

mod support;

use libtest_mimic::{Arguments, Trial};
use std::path::{Path, PathBuf};
use support::{REFERENCE_BLAS, Sandbox, is_root, root};

/// How the benchmark programs are built here. `make bench BENCH='--section coverage'` covers every level.
const SUITE_BUILDS: [&str; 3] = ["gcc -O2", "gcc -O3", "clang -O2"];
const BLAS_BUILD: &str = "gcc -O2 -Wl,--no-as-needed -lgsl -lgslcblas -l:libblas.so.3 -l:liblapack.so.3";

fn check(sandbox: &Sandbox, command: &[&str], expectations: &[String]) {
    let plain = sandbox.plain(command);
    assert!(!plain.stdout.is_empty(), "the case prints nothing: {plain:?}");
    let runs = [(); 2].map(|()| sandbox.aided(&[], command).like(&plain));
    let regions = || runs.iter().flat_map(|run| run.regions());
    for kernel in regions().filter_map(|region| region["kernel"].as_str()) {
        outboard_ir::parse(kernel).unwrap_or_else(|why| panic!("a report's kernel cannot be read: {why}\n{kernel}"));
    }
    let dumps = |place: &str, text: &str| {
        let dump = |ending| std::fs::read_to_string(sandbox.path(&format!("{place}.{ending}"))).unwrap_or_default();
        ["attempts", "kernel", "schedule"].into_iter().any(|ending| dump(ending).contains(text))
    };
    for expected in expectations {
        let met = match expected.split_once(' ') {
            Some(("says", text)) => runs[0].says(text),
            Some(("kernels", "inside")) => regions().any(|region| region["inner_launches"].as_u64() > Some(100)),
            Some(("reuses", "memory")) => {
                runs.iter().all(|run| run.report["reused_memory"]["bytes"].as_u64() > Some(100 << 20))
            }
            Some(("never", text)) => !runs.iter().any(|run| run.says(text)),
            Some(("uses", text)) => regions()
                .any(|region| region["status"] == "accelerated" && dumps(region["where"].as_str().unwrap(), text)),
            Some((field, text)) => regions()
                .flat_map(|region| [region, &region["unproved"], &region["unchecked"]])
                .any(|part| part[field].as_str().is_some_and(|own| own.contains(text))),
            _ if expected == "accelerated" => {
                runs.iter().all(|run| run.launches() > 0) && runs[1].accelerated_share() > 0.2
            }
            _ if expected == "checked" => {
                let tiny = Sandbox::new().with("OUTBOARD_CHUNK_ITERATIONS", "3").aided(&["--threads", "5"], command);
                let verified = sandbox.aided(&["--verify"], command).like(&plain);
                let count = |name: &str| verified.report["verified"][name].as_u64().unwrap();
                assert!(count("compared") > 0 && count("differed") == 0, "{:#}", verified.report);
                runs.iter().chain([&tiny.like(&plain)]).all(|run| run.chunks() > 20)
            }
            _ => expected == "same",
        };
        assert!(met, "expected {expected}:\n{:#}\n{:#}", runs[0].report, runs[1].report);
    }
}

fn can_run(build: &str) -> bool {
    !build.contains("-mavx2") || is_x86_feature_detected!("avx2") && is_x86_feature_detected!("fma")
}

fn case_trials(source: PathBuf) -> Vec<Trial> {
    let text = std::fs::read_to_string(&source).unwrap();
    let directives = |key: &str| -> Vec<String> {
        text.lines()
            .filter_map(|line| line.trim_start_matches(['/', '!', ' ']).strip_prefix(key))
            .map(String::from)
            .collect()
    };
    let (mut builds, libraries, expectations) =
        (directives("build: "), directives("library: "), directives("expect: "));
    assert!(!expectations.is_empty(), "{source:?} expects nothing");
    builds.extend(builds.is_empty().then(|| "gcc -O2".into()));
    let trial = |build: String| {
        let (source, libraries, expectations, runnable) =
            (source.clone(), libraries.clone(), expectations.clone(), can_run(&build));
        let name = format!("{} {build}", source.strip_prefix(root().join("tests/cases")).unwrap().display());
        let test = move || {
            let mut sandbox = Sandbox::new();
            if expectations.iter().any(|expected| expected.starts_with("uses ")) {
                let folder = sandbox.path("");
                sandbox = sandbox.with("OUTBOARD_DUMP", &folder);
            }
            for (name, flags) in libraries.iter().filter_map(|library| library.split_once(' ')) {
                sandbox.build(&source, &format!("{build} -shared -fPIC {flags}"), name);
            }
            let linked =
                libraries.iter().filter_map(|library| library.split(' ').next().filter(|name| name.starts_with("./")));
            let program = sandbox.build(&source, &linked.fold(build, |build, name| build + " " + name), "case");
            check(&sandbox, &[&program], &expectations);
            if is_root() && source.parent().unwrap().ends_with("harmless") {
                let cache = sandbox.path("ordinary cache");
                check(&sandbox.with("OUTBOARD_CACHE_DIR", &cache).for_ordinary_user(), &[&program], &expectations);
            }
            Ok(())
        };
        Trial::test(name, test).with_ignored_flag(!runnable)
    };
    builds.into_iter().map(trial).collect()
}

fn benchmark_trials(line: &str) -> Vec<Trial> {
    let fields: Vec<&str> = line.split_whitespace().collect();
    let (stem, call) = fields[0].split_once(':').unzip();
    let source = files(&root().join("benches/programs"))
        .into_iter()
        .find(|path| path.file_stem().unwrap() == stem.unwrap_or(fields[0]))
        .unwrap();
    let builds = match (stem, source.extension().unwrap() == "f90") {
        (Some("arrays"), _) => &["python"][..],
        (Some(_), _) => &[BLAS_BUILD],
        (None, is_fortran) => &SUITE_BUILDS[..if is_fortran { 2 } else { 3 }],
    };
    let trial = |build: &&'static str| {
        let (source, build, arguments) =
            (source.clone(), *build, fields[2].split(',').chain(call).map(String::from).collect::<Vec<_>>());
        Trial::test(format!("benchmark {} {:.9}", fields[0], build), move || {
            let sandbox = Sandbox::new().with("LD_LIBRARY_PATH", REFERENCE_BLAS);
            let program = if build == "python" {
                vec!["/usr/bin/python3".into(), source.to_str().unwrap().into()]
            } else {
                vec![sandbox.build(&source, build, "case")]
            };
            check(
                &sandbox,
                &program.iter().chain(&arguments).map(String::as_str).collect::<Vec<_>>(),
                &["accelerated".into()],
            );
            Ok(())
        })
    };
    builds.iter().map(trial).collect()
}

fn files(folder: &Path) -> Vec<PathBuf> {
    let mut paths: Vec<PathBuf> = std::fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path()).collect();
    paths.sort();
    paths.into_iter().flat_map(|path| if path.is_dir() { files(&path) } else { vec![path] }).collect()
}

fn main() {
    let cases = files(&root().join("tests/cases"))
        .into_iter()
        .filter(|path| path.extension().unwrap() != "h")
        .flat_map(case_trials);
    let table = std::fs::read_to_string(root().join("benches/programs.txt")).unwrap();
    let benchmarks = table.lines().filter(|line| !line.starts_with('#')).flat_map(benchmark_trials);
    libtest_mimic::run(&Arguments::from_args(), cases.chain(benchmarks).collect()).exit();
}
