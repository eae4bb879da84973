//! What `--exclude` can name, and what is said of a name or a flow's stage that did nothing.

mod support;

use outboard_flow::Flow;
use std::fs;
use support::{Ran, Sandbox, root, text, with_opencv};

fn build(source: &str, compiler: &str) -> (Sandbox, String) {
    let sandbox = Sandbox::new();
    let program = sandbox.build(&root().join("tests/programs/named").join(source), compiler, "app");
    (sandbox, program)
}

fn problems(ran: &Ran) -> Vec<&str> {
    ran.report["problems"].as_array().unwrap().iter().map(|problem| problem.as_str().unwrap()).collect()
}

/// Fills the cache, and gives the `where` of the summary's first row.
fn accelerated(sandbox: &Sandbox, command: &[&str]) -> String {
    let ran = sandbox.aided(&["--summary"], command);
    assert!(ran.launches() > 0, "{:#}", ran.report);
    text(&ran.output.stderr).lines().nth(1).unwrap().trim().split("  ").next().unwrap().into()
}

fn in_brackets(place: &str) -> Vec<&str> {
    place.split_once(" (").unwrap().1.strip_suffix(')').unwrap().split(", ").collect()
}

/// Each name stops every launch and draws no warning, with the cache's kernels and without.
fn assert_excluded(sandbox: &Sandbox, command: &[&str], names: &[&str]) {
    let plain = sandbox.plain(command);
    for name in names {
        for cache in [&[][..], &["--no-cache"]] {
            let ran = sandbox.aided(&[&["--exclude", name], cache].concat(), command).like(&plain);
            assert!(ran.launches() == 0 && ran.says("excluded by --exclude"), "{name} {cache:?}: {:#}", ran.report);
            assert_eq!(problems(&ran), [""; 0]);
        }
    }
}

#[test]
fn a_function_a_line_and_an_inlined_function_can_be_named() {
    let (sandbox, program) = build("functions.c", "gcc -O2 -g");
    let command = [&program, "host"];
    let place = accelerated(&sandbox, &command);
    assert_eq!(in_brackets(&place), ["host", "functions.c:5"]);
    assert_excluded(&sandbox, &command, &[&place, "host", "functions.c:5", "inlined"]);
    // Excluding leaves nothing in the cache.
    assert!(sandbox.aided(&[], &command).launches() > 0);
}

#[test]
fn no_callers_kernel_does_the_work_of_an_excluded_function() {
    let (sandbox, program) = build("functions.c", "gcc -O2 -g");
    let command = [&program, "calls"];
    assert_eq!(in_brackets(&accelerated(&sandbox, &command))[0], "calls_dot");
    assert_excluded(&sandbox, &command, &["dot"]);
    assert!(sandbox.aided(&[], &command).launches() > 0);
}

#[test]
fn a_cpp_function_can_be_named_as_it_is_cut_or_whole() {
    let (sandbox, program) = build("long_names.cpp", "gcc -O2 -g");
    let place = accelerated(&sandbox, &[&program]);
    let cut = in_brackets(&place)[0];
    assert_eq!(cut, "numerical_methods::dense_linear_algebra:");
    assert_excluded(&sandbox, &[&program], &[cut, "numerical_methods::dense_linear_algebra::Product::apply"]);
}

#[test]
fn a_loop_without_a_name_can_be_named_by_its_caller() {
    let (sandbox, program) = build("nameless.c", "gcc -O2 -rdynamic");
    assert_eq!(in_brackets(&accelerated(&sandbox, &[&program])), ["under exported"]);
    assert_excluded(&sandbox, &[&program], &["exported", "under exported"]);
}

#[test]
fn a_loop_in_a_stripped_library_is_named_by_its_function_and_the_programs_call() {
    let (sandbox, program) = build("intrinsic.f90", "gcc -O2 -g");
    let ran = sandbox.aided(&["--summary"], &[&program]);
    let (region, summary) = (&ran.regions()[0], text(&ran.output.stderr));
    assert_eq!(region["caller"], "_gfortran_matmul_r8", "{:#}", ran.report);
    assert_eq!(region["library_call"]["source"], "intrinsic.f90:8");
    assert!(summary.contains("in the program's call of _gfortran_matmul_r8 at intrinsic.f90:8"), "{summary}");
    for name in ["_gfortran_matmul_r8", "MAIN__"] {
        let ran = sandbox.aided(&["--exclude", name], &[&program]);
        assert!(ran.launches() == 0 && ran.says("excluded by --exclude"), "{name}: {:#}", ran.report);
    }
}

#[test]
fn a_loop_in_a_stripped_extension_has_the_name_that_python_knows() {
    let script = "import numpy, scipy.ndimage; scipy.ndimage.median_filter(numpy.random.rand(900, 900), 9)";
    let ran = Sandbox::new().aided(&[], &["/usr/bin/python3", "-c", script]);
    let hottest = ran.regions().iter().find(|region| region["where"].as_str().unwrap().starts_with("_nd_image"));
    assert_eq!(hottest.unwrap()["caller"], "rank_filter", "{:#}", ran.report);
}

#[test]
fn a_fortran_procedure_has_its_plain_name() {
    let (sandbox, program) = build("procedures.f90", "gcc -O2 -g -g0 -fno-inline -fipa-cp-clone");
    for (names, symbol) in [
        (&["outside", "OUTSIDE"][..], "outside_"),
        (&["in_module", "solver::in_module"], "__solver_MOD_in_module."),
        (&["contained"], "contained."),
    ] {
        let command = [&program, names[0]];
        let place = accelerated(&sandbox, &command);
        assert!(in_brackets(&place)[0].starts_with(symbol), "{place}");
        assert_excluded(&sandbox, &command, names);
    }
}

#[test]
fn a_name_that_did_nothing_says_why_with_a_worker_and_without() {
    let (sandbox, program) = build("functions.c", "gcc -O2 -g");
    let expected = [
        ("hots", "matched nothing: no module, function, line or region has that name"),
        ("cold", "changed nothing: app has that function, but none of its loops or library calls was hot"),
        ("functions.c:21", "changed nothing: app has that line, but"),
        ("functions.c:999", "matched nothing"),
        ("libc.so.6", "changed nothing: libc.so.6 was loaded, but"),
        ("app+0xffffff", "matched nothing"),
    ];
    let options: Vec<&str> = expected.iter().flat_map(|(name, _)| ["--exclude", name]).collect();
    for command in [&[&program, "host"][..], &[&program]] {
        let ran = sandbox.aided(&options, command);
        assert_eq!(ran.launches() > 0, command.len() > 1);
        let said = problems(&ran);
        assert_eq!(said.len(), expected.len(), "{said:#?}");
        for ((name, why), said) in expected.iter().zip(&said) {
            assert!(said.starts_with(&format!("--exclude {name} {why}")), "{said}");
        }
        assert_eq!(text(&ran.output.stderr), said.iter().map(|said| format!("outboard: {said}\n")).collect::<String>());
    }
    let said = |options: &[&str]| text(&sandbox.outboard(&[options, &["--exclude", "hots", "true"]].concat()).stderr);
    for command in [&["run"][..], &["run", "--summary"], &["trace"], &["compare"]] {
        assert_eq!(said(command).matches("outboard: --exclude hots matched nothing").count(), 1, "{command:?}");
    }
    assert_eq!(said(&["run", "--quiet"]), "");
    let (sandbox, program) = build("functions.c", "gcc -O2 -static");
    let said = text(&sandbox.aided(&["--exclude", "host"], &[&program]).output.stderr);
    assert_eq!(said, "outboard: --exclude host changed nothing, since the program ran unaided\n");
}

#[test]
fn a_library_call_can_be_named_as_the_summary_has_it() {
    let (sandbox, program) = with_opencv("vision");
    let command = [&program, "40", "320", "200", "hog"];
    let (plain, place) = (sandbox.plain(&command), accelerated(&sandbox, &command));
    let chain = in_brackets(&place)[0];
    let first_call = chain.split_once(" and ").unwrap().0;
    for name in [chain, first_call, &place] {
        let ran = sandbox.aided(&["--exclude", name], &command).like(&plain);
        let region = ran.regions().iter().find(|region| place.starts_with(region["where"].as_str().unwrap())).unwrap();
        assert!(region["symbol"] == first_call && region["reason_code"] == "excluded", "{name}: {:#}", ran.report);
    }
}

#[test]
fn a_stage_that_did_nothing_says_why() {
    let (sandbox, program) = with_opencv("video");
    sandbox.plain(&[&program, "40", "640", "360", "make"]);
    let command = [&program, "40", "640", "360", "serial"];
    sandbox.outboard(&[&["trace", "-o", "app.flow", "--"][..], &command].concat());
    let mut flow = Flow::parse(&fs::read_to_string(sandbox.path("app.flow")).unwrap()).unwrap();
    let mut said = |stages: [Option<usize>; 3], command: &[&str]| {
        let calls = flow.calls.iter_mut().filter(|call| !call.function.contains("Video"));
        calls.zip(stages).for_each(|(call, stage)| call.stage = stage);
        fs::write(sandbox.path("staged.flow"), flow.to_toml()).unwrap();
        let ran = sandbox.aided(&["--threads", "2", "--flow", "staged.flow"], command);
        let said = problems(&ran).join("\n");
        assert!(problems(&ran).iter().all(|problem| text(&ran.output.stderr).contains(problem)), "{said}");
        said
    };
    assert_eq!(said([Some(1), Some(2), None], &command), "");
    let unfed = said([None, None, Some(3)], &command);
    assert!(unfed.starts_with("--flow: stage 3 of cv::") && unfed.contains("changed nothing: a call runs"), "{unfed}");
    let never_made = said([Some(1), None, None], &[&program, "1", "64", "48", "make"]);
    assert!(never_made.contains("stage 1 of cv::") && never_made.contains("matched nothing"), "{never_made}");
}
