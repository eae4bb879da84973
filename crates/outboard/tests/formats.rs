//! The files, commands and environment variables of release 40a5860 still work. `tests/formats` has them.

mod support;

use serde_json::Value;
use std::collections::BTreeSet;
use std::fs;
use support::server::TCP;
use support::{OUTBOARD, Ran, Sandbox, root, text};

/// The nest of `sample loops` that can be accelerated, and the one that cannot.
const PRODUCT: &str = "sample+0x239f";
const RECURRENCE: &str = "sample+0x2455";
const RUN_REPORTS: [&str; 5] = ["run.json", "trace.json", "server.json", "calls.json", "pipeline.json"];

/// A sandbox with a copy of the release's files.
fn release() -> Sandbox {
    let (sandbox, files) = (Sandbox::new(), root().join("tests/formats/version1/."));
    assert!(sandbox.plain(&["cp", "-r", files.to_str().unwrap(), "."]).status.success());
    sandbox
}

fn read(sandbox: &Sandbox, name: &str) -> String {
    fs::read_to_string(sandbox.path(name)).unwrap()
}

fn json(sandbox: &Sandbox, name: &str) -> Value {
    serde_json::from_str(&read(sandbox, name)).unwrap()
}

fn listed(sandbox: &Sandbox, name: &str) -> Vec<String> {
    read(sandbox, name).lines().filter(|line| !line.starts_with('#')).map(String::from).collect()
}

/// Runs a command line that must succeed, and gives its standard output.
fn outboard(sandbox: &Sandbox, line: &str) -> String {
    let output = sandbox.outboard(&line.split_whitespace().collect::<Vec<_>>());
    assert!(output.status.success(), "outboard {line}: {}", text(&output.stderr));
    text(&output.stdout)
}

/// What `show` makes of a file, in the format that has this ending.
fn drawn(sandbox: &Sandbox, name: &str, ending: &str) -> String {
    outboard(sandbox, &format!("show {name} -o shown.{ending}"));
    read(sandbox, &format!("shown.{ending}"))
}

#[track_caller]
fn assert_has(whole: &str, parts: &[&str]) {
    for part in parts {
        assert!(whole.contains(part), "`{part}` is not in:\n{whole}");
    }
}

/// Runs `sample`, which must behave as it does alone.
fn run_sample(sandbox: &Sandbox, options: &[&str], work: &str) -> Ran {
    sandbox.aided(options, &["./sample", work]).like(&sandbox.plain(&["./sample", work]))
}

/// The region with this `where` or `symbol`.
#[track_caller]
fn region<'a>(report: &'a Value, name: &str) -> &'a Value {
    let found = report["regions"].as_array().unwrap().iter().find(|own| own["where"] == name || own["symbol"] == name);
    found.unwrap_or_else(|| panic!("there is no region {name} in {report:#}"))
}

/// The path and the type of each field that is not null, such as `.choice.engines.launches: number`.
fn fields(value: &Value, path: &str) -> BTreeSet<String> {
    match value {
        Value::Object(members) => members.iter().flat_map(|(key, own)| fields(own, &format!("{path}.{key}"))).collect(),
        Value::Array(items) => items.iter().flat_map(|item| fields(item, path)).collect(),
        Value::Null => BTreeSet::new(),
        Value::Bool(_) => [format!("{path}: bool")].into(),
        Value::Number(_) => [format!("{path}: number")].into(),
        Value::String(_) => [format!("{path}: string")].into(),
    }
}

/// A script that read the release's report finds each of its fields in today's, unless the path has an excused part.
#[track_caller]
fn assert_keeps_fields(old: &Value, new: &Value, excused: &[&str]) {
    let kept = fields(new, "");
    let is_lost = |field: &String| !kept.contains(field) && !excused.iter().any(|part| field.contains(part));
    let lost: Vec<String> = fields(old, "").into_iter().filter(is_lost).collect();
    assert!(lost.is_empty(), "{lost:?} are not in {new:#}");
}

/// Which minor regions a run lists depends on where its samples fall, so only the named regions are compared.
#[track_caller]
fn assert_reports_alike(old: &Value, new: &Value, regions: &[&str]) {
    assert_keeps_fields(old, new, &[".regions."]);
    assert_eq!(new["version"], 1);
    for name in regions {
        let (old, new) = (region(old, name), region(new, name));
        // What had no proof may now run with checks.
        if new["way"] == "checked" {
            assert!(old["where"] == new["where"] && new["unproved"]["reason"].is_string(), "{new:#}");
            continue;
        }
        assert_keeps_fields(old, new, &[]);
        for field in ["kind", "program", "where", "calls", "status", "engine", "simulated"] {
            assert_eq!(old[field], new[field], "{field} in {new:#}");
        }
    }
}

#[test]
fn reports_of_runs_are_shown() {
    let sandbox = release();
    for name in RUN_REPORTS {
        let (summary, page) = (outboard(&sandbox, &format!("show {name}")), drawn(&sandbox, name, "html"));
        for region in json(&sandbox, name)["regions"].as_array().unwrap() {
            let place = region["where"].as_str().unwrap();
            let row = summary.lines().find(|line| line.contains(place)).unwrap_or_else(|| panic!("{summary}"));
            assert_has(row, &[&format!("{:.0}%", 100.0 * region["share"].as_f64().unwrap())]);
            assert_has(row, region["reason"].as_str().as_slice());
            assert_has(row, region["launches"].as_u64().map(|count| format!(" {count} ")).as_deref().as_slice());
            assert_has(&page, &[place]);
        }
    }
    assert_has(&drawn(&sandbox, "run.json", "html"), &["nest_239f", "no room for a jump"]);
    assert_has(&outboard(&sandbox, "show trace.json"), &["can be accelerated", "2.7 times"]);
    assert_has(&outboard(&sandbox, "show server.json"), &["remote", "AVX-512 with 2 threads", "0.036 s"]);
    assert_has(&outboard(&sandbox, "show pipeline.json"), &["run ahead", "read ahead", "832130 cycles", "8.29 ms"]);
    assert_has(&drawn(&sandbox, "pipeline.json", "svg"), &["medianBlur", "cvtColor"]);
}

#[test]
fn reports_of_a_network_and_a_synthesis_are_shown() {
    let sandbox = release();
    let table = outboard(&sandbox, "show network.json");
    assert_has(&table, &["/0/Conv", "Conv+Relu", "fpga (simulated)", "760 ns", "148 B", "1.6e-3", "0 of 500"]);
    assert_has(&drawn(&sandbox, "network.json", "html"), &["lenet.onnx", "Softmax", "a test processor", "99.4"]);
    for shown in [outboard(&sandbox, "show resources.json"), drawn(&sandbox, "resources.json", "html")] {
        assert_has(&shown, &["A test board with a serial line", "invert_core", "753", "134", "99.5"]);
    }
}

#[test]
fn flows_are_shown() {
    let sandbox = release();
    let images = ["cvtColor", "bitwise_not", "threshold"];
    for (name, calls, listing) in [
        ("images.flow", &images[..], "40 frames"),
        ("own_kernel.flow", &images, "own kernel"),
        ("own_verilog.flow", &images, "fpga"),
        ("planned.flow", &images, "fpga, fused, stage 1"),
        ("video.flow", &["VideoCapture::read", "medianBlur"], "original, stage 1"),
    ] {
        assert_has(&outboard(&sandbox, &format!("show {name}")), &[calls, &[listing]].concat());
        for ending in ["html", "svg", "dot"] {
            assert_has(&drawn(&sandbox, name, ending), calls);
        }
    }
    assert_has(&outboard(&sandbox, "show loops.flow"), &[PRODUCT]);
    assert_has(&drawn(&sandbox, "loops.flow", "html"), &[PRODUCT, "a0[i, j] + a1[i, k] * a2[k, j]"]);
}

#[test]
fn kernels_that_the_release_printed_mean_the_same() {
    let sandbox = release();
    let lifted = outboard_ir::parse(&read(&sandbox, "lifted.kernel")).unwrap();
    assert_eq!((lifted.name.as_str(), lifted.arrays.len()), ("nest_239f", 3));
    assert_has(&lifted.to_string(), &["a0[i, j] = a0[i, j] + a1[i, k] * a2[k, j]"]);
    let reports = RUN_REPORTS.iter().chain(&["network.json"]).map(|name| json(&sandbox, name));
    let regions: Vec<Value> = reports.flat_map(|report| report["regions"].as_array().unwrap().clone()).collect();
    let kernels: Vec<&str> = regions.iter().filter_map(|region| region["kernel"].as_str()).collect();
    assert!(kernels.len() >= 12, "{}", kernels.len());
    for kernel in kernels {
        assert_eq!(outboard_ir::parse(kernel).unwrap().to_string(), kernel);
    }
}

#[test]
fn a_flow_of_loops_is_followed_and_reports_keep_their_fields() {
    let sandbox = release();
    let ran = run_sample(&sandbox, &["--flow", "loops.flow"], "loops");
    assert_reports_alike(&json(&sandbox, "run.json"), &ran.report, &[PRODUCT, RECURRENCE]);

    fs::write(sandbox.path("kept.flow"), read(&sandbox, "loops.flow").replace("\"auto\"", "\"original\"")).unwrap();
    let ran = run_sample(&sandbox, &["--flow", "kept.flow"], "loops");
    assert!(ran.kernel_launches() == 0 && ran.says("flow file"), "{:#}", ran.report);

    outboard(&sandbox, "trace --report today.json -- ./sample loops");
    assert_reports_alike(&json(&sandbox, "trace.json"), &json(&sandbox, "today.json"), &[PRODUCT, RECURRENCE]);
}

#[test]
fn a_flow_with_a_users_kernel_gives_the_releases_output() {
    let sandbox = release();
    let output = outboard(&sandbox, "run --flow own_kernel.flow -- ./sample images");
    assert_eq!(output, read(&sandbox, "own_kernel.out"));
    assert_ne!(output, text(&sandbox.plain(&["./sample", "images"]).stdout));
}

#[test]
fn a_flow_of_a_video_is_followed() {
    let sandbox = release();
    sandbox.plain(&["./sample", "record"]);
    let ran = run_sample(&sandbox, &["--flow", "video.flow"], "video");
    assert_eq!(region(&ran.report, "cv::medianBlur")["method"], "run ahead", "{:#}", ran.report);
    // The release's run had a stage on the FPGA.
    assert_keeps_fields(&json(&sandbox, "pipeline.json")["pipeline"], &ran.report["pipeline"], &["cycles", "clock"]);
}

#[test]
fn a_catalogue_file_is_used() {
    let sandbox = release();
    let ran = run_sample(&sandbox, &["--catalogue", "catalogue.toml"], "library");
    assert_reports_alike(&json(&sandbox, "calls.json"), &ran.report, &["roots", "cv::extractChannel", "cv::randu"]);
}

#[test]
fn a_credential_joins_a_client_and_a_server() {
    let sandbox = release();
    let server = sandbox.serve(TCP, &["--credential", "test_only.credential"]);
    let options = ["--server", &server.address, "--credential", "test_only.credential", "--engine", "remote"];
    let ran = run_sample(&sandbox, &options, "loops");
    assert_reports_alike(&json(&sandbox, "server.json"), &ran.report, &[PRODUCT]);
    assert!(!server.log().contains("created"), "{}", server.log());
}

#[test]
fn a_flow_with_samples_and_a_users_module_becomes_hardware() {
    let sandbox = release().for_hardware();
    let resources = sandbox.synth("own_verilog.flow", "dma_board.toml", &[]);
    assert!(resources["board"] == "A test board with DMA" && resources["budget"]["luts"] == 17600, "{resources:#}");
    // The release's board had a serial line, and its design was routed.
    assert_keeps_fields(&json(&sandbox, "resources.json"), &resources, &["link", "fmax_megahertz"]);
    assert_has(&read(&sandbox, "out/build.tcl"), &["xc7z010clg400-1", "TestPreset"]);
    assert_has(&read(&sandbox, "out/rtl/grey.v"), &["23'd3735 * a"]);
    let simulate = "cd out && grep -h 'traced program' test/*.v && iverilog -g2012 test/*.v rtl/*.v && vvp a.out";
    assert_has(&text(&sandbox.plain(&["sh", "-c", simulate]).stdout), &["traced program", "PASS"]);
}

#[test]
fn hardware_is_planned_for_a_board_file() {
    let sandbox = release();
    let plan = outboard(&sandbox, "synth planned.flow --board dma_board.toml --plan -o out");
    assert_has(&plan, &["cv::cvtColor, cv::bitwise_not, cv::threshold"]);
    let verdict = |options: &str| {
        let line = format!("synth invert.kernel --size h=8,w=16 --board serial_board.toml --plan -o out {options}");
        outboard(&sandbox, &line)
    };
    assert_has(&verdict(""), &["`invert`", "does not pay"]);
    // The board's own rate was read.
    assert_eq!(verdict(""), verdict("--baud 115200"));
    assert_ne!(verdict(""), verdict("--baud 9600"));
}

#[test]
fn a_device_file_is_used_and_a_networks_report_keeps_its_fields() {
    let sandbox = release();
    assert!(sandbox.plain(&["cp", "-r", root().join("examples/lenet/.").to_str().unwrap(), "."]).status.success());
    let options = "--labels labels.idx.gz --precision fix16 --device device.toml --threads 2 --report today.json";
    outboard(&sandbox, &format!("infer lenet.onnx digits.idx.gz {options}"));
    let (old, new) = (json(&sandbox, "network.json"), json(&sandbox, "today.json"));
    // The release's run had a layer on the FPGA.
    assert_keeps_fields(&old, &new, &["cycles", "clock"]);
    assert_eq!(new["accuracy"], old["accuracy"]);
    assert!(new["engines"][0]["assumed_device"] == "a test processor" && new["engines"][0]["assumed_watts"] == 25.0);
}

/// The parser checks each word before it comes to `--help`, and then does nothing more.
#[test]
fn commands_and_options_are_accepted() {
    let sandbox = release();
    for line in listed(&sandbox, "commands.txt") {
        assert_has(&outboard(&sandbox, &format!("{line} --help")), &["Usage: outboard"]);
    }
    for wrong in [["run", "--nothing"], ["run", "--engine=nowhere"], ["completions", "nothing"]] {
        assert_eq!(sandbox.outboard(&[wrong[0], wrong[1], "--help"]).status.code(), Some(125));
    }
    assert_has(&outboard(&sandbox, "--version"), &["outboard"]);
}

#[test]
fn environment_variables_are_read() {
    let sandbox = release();
    let folder = sandbox.path("elsewhere");
    fs::create_dir_all(format!("{folder}/outboard/catalogue")).unwrap();
    fs::write(format!("{folder}/outboard/catalogue/damaged.toml"), "damaged").unwrap();
    for name in listed(&sandbox, "variables.txt") {
        // A value, a command that it affects, and what that command then says.
        let (value, line, sign) = match name.as_str() {
            "HOME" => (folder.as_str(), "cache list", format!("{folder}/.cache/outboard")),
            "XDG_CACHE_HOME" => (folder.as_str(), "cache list", format!("{folder}/outboard")),
            "OUTBOARD_CACHE_DIR" => (folder.as_str(), "cache list", folder.clone()),
            "XDG_CONFIG_HOME" => (folder.as_str(), "run -- true", "damaged.toml".into()),
            "OUTBOARD_GPU" => ("no such device", "run --engine gpu -- true", "no such device".into()),
            "OUTBOARD_LINK_TIMEOUT" => ("soon", "run --engine gpu -- true", name.clone()),
            "OUTBOARD_VECTORS" => ("mmx", "run -- true", "sse2, avx2 or avx512".into()),
            _ => panic!("{name} needs a check"),
        };
        let mut command = sandbox.command(OUTBOARD);
        command.env_remove("OUTBOARD_CACHE_DIR").env_remove("XDG_CACHE_HOME").env("HOME", sandbox.path("home"));
        let output = command.env(&name, value).args(line.split(' ')).output().unwrap();
        assert_has(&(text(&output.stdout) + &text(&output.stderr)), &[&sign]);
    }
}
