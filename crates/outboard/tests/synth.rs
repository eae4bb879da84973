//! `outboard synth`: its files, the tools that it runs, its planner and its refusals.

mod support;

use outboard_planner::{Engine, Placement};
use support::hardware::place_tasks;
use support::{Sandbox, root, text, with_opencv};

const ROWS: &str = "outboard 1 kernel rows { scalar gain: i8 in a: i8[5, 70] out b: i8[4, 70]
    for y in 4 { for x in 70 { b[y, x] = a[y, x] * gain + a[y + 1, x] } } }";
/// Yosys has been seen to drop such a bias when it packs the sum into a DSP.
const SUMS: &str = "outboard 1 kernel sums { scalar bias: i32 in a: i16[6, 20] in b: i16[6, 20] out c: i32[6]
    for y in 6 { c[y] = bias for x in 20 { c[y] = c[y] + sext.i32(a[y, x]) * sext.i32(b[y, x]) } } }";

fn with_kernel(kernel: &str) -> Sandbox {
    let sandbox = Sandbox::new().for_hardware();
    std::fs::write(sandbox.path("own.kernel"), kernel).unwrap();
    sandbox
}

/// Runs a module's testbench in Icarus, on these sources.
fn passes(sandbox: &Sandbox, module: &str, sources: &str) -> bool {
    let script = format!(
        "cd out && iverilog -g2012 -DNO_ICE40_DEFAULT_ASSIGNMENTS -s {module}_test test/*.v {sources} && vvp a.out"
    );
    let output = sandbox.plain(&["sh", "-c", &script]);
    assert!(text(&output.stdout).contains("PASS") || text(&output.stdout).contains("FAIL"), "{output:?}");
    output.status.success()
}

fn refusal(sandbox: &Sandbox, arguments: &[&str]) -> String {
    let output = sandbox.outboard(&[&["synth", "-o", "out"], arguments].concat());
    assert_eq!(output.status.code(), Some(125), "{output:?}");
    text(&output.stderr)
}

#[test]
fn hog_stays_within_the_papers_resources_and_its_testbenches_pass() {
    let (sandbox, program) = with_opencv("vision");
    let sandbox = sandbox.for_hardware();
    sandbox.trace(&[&program, "3", "1280", "8", "hog"], |flow| place_tasks(flow, &[0, 2]));
    let summary = sandbox.synth("app.flow", "zedboard", &[]);
    for (module, most) in summary["modules"].as_array().unwrap().iter().zip([[1574, 9, 3], [2500, 14, 0]]) {
        let found = ["luts", "dsps", "block_rams"].map(|name| module[name].as_u64().unwrap());
        assert!(found[0] > 100 && found.iter().zip(most).all(|(found, most)| *found <= most), "{module:#}");
        assert!(passes(&sandbox, module["module"].as_str().unwrap(), "rtl/*.v"));
    }
    assert_eq!(summary["modules"][0]["input_bits"][0], 24);
    let read = |name: &str| std::fs::read_to_string(sandbox.path(name)).unwrap();
    assert!(read("out/test/cvtColor_2_core_test.v").contains("the data of the traced program"));
    assert!(
        read("out/build.tcl").contains("NOT RUN")
            && read("out/build.tcl").contains("add_input cvtColor_2_core b3_in 3")
    );
    let expected = sandbox.path("out/test/cvtColor_2_core-b4_out.hex");
    std::fs::write(&expected, std::fs::read_to_string(&expected).unwrap().replacen('1', "2", 1)).unwrap();
    assert!(!passes(&sandbox, "cvtColor_2_core", "rtl/*.v"));
}

#[test]
fn the_first_task_of_hog_closes_timing_on_the_ecp5() {
    let (sandbox, program) = with_opencv("vision");
    let sandbox = sandbox.for_hardware();
    sandbox.trace(&[&program, "2", "1280", "720", "hog"], |flow| place_tasks(flow, &[0]));
    let summary = sandbox.synth("app.flow", "versa-ecp5", &[]);
    assert!(
        summary["fmax_megahertz"].as_f64().unwrap() >= 100.0
            && summary["modules"][0]["cycles"].as_u64().unwrap() <= 950_000,
        "{summary:#}"
    );
    assert!(std::fs::metadata(sandbox.path("out/bitstream.bit")).unwrap().len() > 100_000);
}

#[test]
fn an_ice40_gets_a_bitstream_and_a_netlist_that_works() {
    let sandbox = with_kernel(ROWS);
    let summary = sandbox.synth("own.kernel", "ice40-hx8k", &[]);
    assert!(
        summary["fmax_megahertz"].as_f64().unwrap() > 12.0 && summary["modules"][0]["block_rams"] == 1,
        "{summary:#}"
    );
    assert!(std::fs::metadata(sandbox.path("out/bitstream.bin")).unwrap().len() > 100_000);
    assert!(passes(&sandbox, "rows_core", "netlist/*.v /usr/share/yosys/ice40/cells_sim.v"));
    let script = root().join("tests/hardware/streams.py");
    let python = root().join("target/tools/bin/python");
    let output = sandbox
        .command(python.to_str().unwrap())
        .arg("-B")
        .arg(script)
        .current_dir(sandbox.path("out"))
        .output()
        .unwrap();
    assert!(output.status.success(), "{}{}", text(&output.stdout), text(&output.stderr));
}

#[test]
fn a_xilinx_netlist_keeps_the_bias_of_a_sum() {
    let sandbox = with_kernel(SUMS);
    assert_eq!(sandbox.synth("own.kernel", "zedboard", &[])["total"]["dsps"], 1);
    assert!(passes(&sandbox, "sums_core", "netlist/*.v /usr/share/yosys/xilinx/cells_sim.v"));
    assert!(
        std::fs::read_to_string(sandbox.path("out/registers.md"))
            .unwrap()
            .contains("| 0x10    | write  | 1 x i32 | bias")
    );
    let why = refusal(&sandbox, &["own.kernel", "--board", "zedboard", "--cap", "dsps=0"]);
    assert!(why.contains("does not fit the Avnet ZedBoard") && why.contains("1 DSPs, and there are 0"), "{why}");
}

#[test]
fn the_planner_counts_the_processor_the_budget_and_the_link() {
    let (sandbox, program) = with_opencv("video");
    sandbox.plain(&[&program, "8", "320", "192", "make"]);
    let set_times = |flow: &mut outboard_flow::Flow| {
        flow.calls.iter_mut().for_each(|call| call.milliseconds = if call.traced.is_some() { 0.02 } else { 0.001 })
    };
    sandbox.trace(&[&program, "8", "320", "192", "hog"], set_times);
    let placed = |board: &str, options: &[&str]| {
        let _ = std::fs::remove_dir_all(sandbox.path("out"));
        let output = sandbox.outboard(
            &[&["synth", "app.flow", "--plan", "--threads", "2", "-o", "out", "--board", board], options].concat(),
        );
        assert!(output.status.success(), "{output:?}");
        let pays = !text(&output.stdout).contains("does not pay");
        assert_eq!(text(&output.stdout).contains("Predicted:"), pays);
        if pays {
            sandbox.flow("out/planned.flow").calls.iter().filter(|call| call.run == Placement::On(Engine::Fpga)).count()
        } else {
            0
        }
    };
    assert_eq!((placed("zedboard", &[]), placed("nexys-a7-100t", &["--slowdown", "100"])), (0, 0));
    let (capped, whole) =
        (placed("zedboard", &["--slowdown", "100", "--cap", "luts=1500"]), placed("zedboard", &["--slowdown", "100"]));
    assert!(0 < capped && capped < whole, "{capped} {whole}");
    assert!(sandbox.outboard(&["show", "out/planned.flow"]).status.success());
}

#[test]
fn the_product_behind_gl_rotate_does_not_pay() {
    let kernel = root().join("examples/kernels/rotate.kernel");
    let output =
        Sandbox::new().outboard(&["synth", kernel.to_str().unwrap(), "--board", "zedboard", "--plan", "-o", "out"]);
    assert!(text(&output.stdout).contains("Off-loading `rotate` does not pay"), "{output:?}");
}

#[test]
fn bad_kernels_sizes_and_boards_are_named() {
    let sandbox = with_kernel(
        "outboard 1 kernel module { size n require n >= 2 out a: f32[n] for i in n { a[i] = a[n - 1 - i] } }",
    );
    let board = std::fs::read_to_string(root().join("boards/versa-ecp5.toml")).unwrap();
    std::fs::write(sandbox.path("bad.toml"), board.replace("P3", "P3\\\"; exec")).unwrap();
    for (arguments, wanted) in [
        (&["--board", "zedboard"][..], "add --size n=N"),
        (&["--board", "zedboard", "--size", "m=3"], "it has no size `m`"),
        (&["--board", "zedboard", "--size", "n=1"], "the sizes break what `module` requires"),
        (
            &["--board", "zedboard", "--size", "n=900"],
            "it cannot stream through hardware row by row: in `a[i] = a[-i + 899]`",
        ),
        (&["--board", "zedboard", "--size", "n=99999999999999"], "over the limit"),
        (&["--board", "zedboard", "--cap", "gates=3"], "luts, flip_flops"),
        (&["--board", "bad.toml"], "bad.toml: line 18: it must be one word"),
    ] {
        let why = refusal(&sandbox, &[&["own.kernel"], arguments].concat());
        assert!(why.contains(wanted), "{why}");
    }
    assert!(!std::fs::exists(sandbox.path("out")).unwrap());
}
