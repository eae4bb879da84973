//! Unmodified programs with their work in simulated hardware.

mod support;

use outboard_flow::Verilog;
use outboard_planner::{Engine, Placement};
use serde_json::Value;
use support::hardware::place_tasks;
use support::{Ran, Sandbox, root, text, with_opencv};

const FPGA: [&str; 2] = ["--engine", "fpga"];

fn on_fpga(ran: &Ran) -> Vec<&Value> {
    let regions: Vec<_> = ran.regions().iter().filter(|region| region["engine"] == "fpga").collect();
    assert!(
        !regions.is_empty()
            && regions.iter().all(|region| region["simulated"] == true && region["mismatches"].is_null()),
        "{:#}",
        ran.report
    );
    regions
}

fn opencv(name: &str) -> (Sandbox, String) {
    let (sandbox, program) = with_opencv(name);
    (sandbox.for_hardware(), program)
}

fn cycles_per_launch(region: &Value) -> f64 {
    region["cycles"].as_f64().unwrap() / region["launches"].as_f64().unwrap()
}

#[test]
fn a_chain_that_branches_and_joins_is_one_module() {
    let (sandbox, program) = opencv("vision");
    let command = [&program, "8", "128", "64", "hog"];
    let ran = sandbox.aided(&FPGA, &command).like(&sandbox.plain(&command));
    let region = on_fpga(&ran)[0];
    assert_eq!(region["calls"].as_array().unwrap().len(), 10);
    assert!(cycles_per_launch(region) < 1.1 * 128.0 * 64.0 && region["clock_megahertz"] == 100.0, "{region:#}");
}

#[test]
fn harris_is_exact() {
    let (sandbox, program) = opencv("vision");
    let command = [&program, "6", "72", "40", "harris"];
    let ran = sandbox.aided(&FPGA, &command).like(&sandbox.plain(&command));
    assert_eq!(on_fpga(&ran)[0]["calls"][0], "cv::cornerHarris");
}

#[test]
fn hardware_and_software_stages_overlap() {
    let (sandbox, program) = opencv("video");
    sandbox.plain(&[&program, "40", "320", "192", "make"]);
    let command = [&program, "40", "320", "192", "hog"];
    let (plain, video) = (sandbox.plain(&command), std::fs::read(sandbox.path("output.avi")).unwrap());
    sandbox.trace(&command, |flow| place_tasks(flow, &[0, 2]));
    let ran = sandbox.aided(&["--flow", "app.flow", "--threads", "3"], &command).like(&plain);
    assert!(std::fs::read(sandbox.path("output.avi")).unwrap() == video && on_fpga(&ran).len() == 2);
    let pipeline = &ran.report["pipeline"];
    let has_cycles: Vec<bool> =
        pipeline["stages"].as_array().unwrap().iter().map(|stage| stage["cycles"].is_u64()).collect();
    assert!(
        has_cycles == [false, true, false, true, false] && pipeline["overlap_seconds"].as_f64().unwrap() > 0.0,
        "{pipeline:#}"
    );
}

#[test]
fn lifted_loops_go_from_a_binary_to_hardware() {
    let sandbox = Sandbox::new().for_hardware();
    let program = sandbox.build(&root().join("tests/programs/streamed.c"), "gcc -O2", "streamed");
    let sandbox = sandbox.with("OUTBOARD_LEAST_WORK", "900");
    for nest in ["blur", "smooth"] {
        let command = [&program, "400", "360", nest];
        let ran = sandbox.aided(&FPGA, &command).like(&sandbox.plain(&command));
        // A loop that fills the arrays may be taken too, for one launch.
        let is_nest = |region: &Value| region["kind"] == "loop" && region["launches"].as_u64().unwrap() > 10;
        assert!(on_fpga(&ran).into_iter().any(is_nest), "{:#}", ran.report);
    }
}

#[test]
fn flags_and_nans_are_those_of_the_original() {
    let sandbox = Sandbox::new().for_hardware();
    let program = sandbox.build(&root().join("tests/programs/exceptional.c"), "gcc -O2", "exceptional");
    let (sandbox, command) = (sandbox.with("OUTBOARD_LEAST_WORK", "900"), [&program, "smooth", "400"]);
    let ran = sandbox.aided(&FPGA, &command).like(&sandbox.plain(&command));
    assert!(on_fpga(&ran).iter().any(|region| region["launches"].as_u64().unwrap() > 10), "{:#}", ran.report);
    assert!(ran.report.to_string().contains("a NaN's sign and payload"), "{:#}", ran.report);
}

#[test]
fn a_users_module_gets_its_ports_and_may_hang_or_be_wrong() {
    let (sandbox, program) = opencv("vision");
    let (command, module) = ([&program, "8", "64", "32", "hog"], include_str!("../../../examples/verilog/grey.v"));
    sandbox.trace(&command, |flow| {
        let call = flow.calls.iter_mut().find(|call| call.function == "cv::cvtColor").unwrap();
        call.run = Placement::On(Engine::Fpga);
        call.verilog = Some(Verilog { file: "grey.v".into(), latency: 2 });
    });
    let with = |module: &str| {
        std::fs::write(sandbox.path("grey.v"), module).unwrap();
        sandbox.aided(&["--flow", "app.flow"], &command).like(&sandbox.plain(&command))
    };
    assert_eq!(on_fpga(&with(module))[0]["calls"][0], "cv::cvtColor");
    assert!(with(&module.replace("busy = 1'b0", "busy = 1'b1")).says("hung, and was stopped at its limit"));
    assert!(with(&module.replace("3735", "4000")).says("gave another result"));
    assert!(with(&module.replace("assign", "asign")).report.to_string().contains("grey.v:10"));
    std::fs::write(sandbox.path("grey.v"), "module other; endmodule").unwrap();
    assert!(
        text(&sandbox.outboard(&["run", "--flow", "app.flow", &program]).stderr)
            .contains("grey.v: it must hold a module of its own name")
    );
}

#[test]
fn an_opencv_chain_reaches_a_board_over_a_serial_line() {
    let (sandbox, program) = opencv("vision");
    let command = [&program, "4", "48", "24", "hog"];
    sandbox.trace(&command, |flow| {
        place_tasks(flow, &[0]);
        // The program reads no video.
        flow.calls.iter_mut().for_each(|call| call.stage = None);
    });
    assert_eq!(sandbox.synth("app.flow", "nexys-a7-100t", &[])["link"], "3000000,8N1");
    assert!(std::fs::read_to_string(sandbox.path("out/pins.xdc")).unwrap().contains("PACKAGE_PIN E3"));
    let mut board = sandbox.board(1000);
    let link = format!("uart:{}@3000000", board.port);
    on_fpga(&sandbox.aided(&["--flow", "app.flow", "--link", &link], &command).like(&sandbox.plain(&command)));
    assert!(board.counters().faults > 0);
}

#[test]
fn what_is_missing_is_named_before_the_start() {
    let sandbox = Sandbox::new().with("PATH", "/nowhere");
    for (options, wanted) in [
        (&FPGA[..], "apt install verilator"),
        (&["--engine", "fpga", "--link", "uart:/no/port"], "the port /no/port cannot be opened"),
        (&["--engine", "fpga", "--link", "uart:/dev/null@1200"], "from 2400 to 3000000"),
        (&["--engine", "fpga", "--board", "arty"], "one of zedboard, nexys-a7-100t"),
        (&["--board", "zedboard"], "add --engine fpga"),
    ] {
        let output = sandbox.outboard(&[&["run"], options, &["--", "/bin/echo", "ran"]].concat());
        assert!(
            output.status.code() == Some(125) && output.stdout.is_empty() && text(&output.stderr).contains(wanted),
            "{output:?}"
        );
    }
}
