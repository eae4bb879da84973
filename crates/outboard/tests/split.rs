//! Networks with layers on the FPGA: in the simulator, and behind a serial line.

#[path = "../../onnx/tests/support/mod.rs"]
mod models;
mod support;

use models::{Builder, noise};
use outboard_onnx::Values;
use serde_json::Value;
use support::{Sandbox, root, text};

const SPLIT: [&str; 2] = ["--place", "Conv=gpu,Gemm=fpga"];

fn lenet() -> [String; 3] {
    ["lenet.onnx", "digits.idx.gz", "labels.idx.gz"]
        .map(|name| root().join("examples/lenet").join(name).to_str().unwrap().into())
}

/// Gives the outputs' bytes and the report.
fn infer(sandbox: &Sandbox, files: &[&str], options: &[&str]) -> (Vec<u8>, Value) {
    let output = sandbox.outboard(
        &[&["infer", "--precision", "fix16", "-o", "y.npy", "--report", "report.json"], files, options].concat(),
    );
    assert!(output.status.success(), "{}", text(&output.stderr));
    let [outputs, report] = ["y.npy", "report.json"].map(|name| std::fs::read(sandbox.path(name)).unwrap());
    (outputs, serde_json::from_slice(&report).unwrap())
}

fn on_fpga(report: &Value) -> &Value {
    let regions: Vec<_> =
        report["regions"].as_array().unwrap().iter().filter(|region| region["engine"] == "fpga").collect();
    assert!(regions.len() == 1 && regions[0]["simulated"] == true, "{report:#}");
    regions[0]
}

#[test]
fn lenet_is_split_as_in_the_paper_and_reaches_a_board() {
    let (sandbox, [model, digits, labels]) = (Sandbox::new().for_hardware(), lenet());
    let files = [&model[..], &digits, "--labels", &labels];
    let (expected, (outputs, report)) = (infer(&sandbox, &files, &[]).0, infer(&sandbox, &files, &SPLIT));
    let (dense, accuracy) = (on_fpga(&report), report["accuracy"].as_f64().unwrap());
    assert!(outputs == expected && accuracy >= 0.985 && report["estimated_joules_per_input"].is_f64());
    assert!(dense["cycles"].as_u64().unwrap() <= (64 + 20) * dense["launches"].as_u64().unwrap(), "{dense:#}");

    assert_eq!(sandbox.synth(&model, "nexys-a7-100t", &[])["modules"][0]["output_bits"][0], 160);
    let mut board = sandbox.board(1000);
    let (port, link) = (board.port.clone(), format!("uart:{}", board.port));
    let (outputs, report) = infer(&sandbox, &files, &["--place", "Gemm=fpga", "--link", &link]);
    assert!(outputs == expected && on_fpga(&report)["cycles"].is_null() && board.counters().faults > 20);
    drop(board);
    let output =
        sandbox.outboard(&["infer", &model, &digits, "--place=Gemm=fpga", "--precision=fix16", "--link", &link]);
    assert!(output.status.code() == Some(125) && text(&output.stderr).contains(&port), "{output:?}");
}

#[test]
fn a_small_convolution_and_dense_layers_in_a_row() {
    let mut builder = Builder::new(&[1, 9, 8]);
    let map = builder.weighted("x", &[2, 1, 3, 3], &[("pads", &[1, 1, 1, 1])]);
    let positive = builder.node("Relu", &[&map], &[]);
    let flat = builder.node("Flatten", &[&positive], &[]);
    let hidden = builder.weighted(&flat, &[20, 144], &[("transB", &[1])]);
    let positive = builder.node("Relu", &[&hidden], &[]);
    builder.weighted(&positive, &[3, 20], &[("transB", &[1])]);
    let sandbox = Sandbox::new().for_hardware();
    std::fs::write(sandbox.path("model.onnx"), builder.bytes()).unwrap();
    let inputs = [
        outboard_dataset::npy_header(outboard_dataset::Element::F32, &[5, 1, 9, 8]),
        Values::Floats(noise(5 * 72)).to_bytes(),
    ];
    std::fs::write(sandbox.path("x.npy"), inputs.concat()).unwrap();
    let (outputs, report) = infer(&sandbox, &["model.onnx", "x.npy"], &["--place", "fpga"]);
    assert!(outputs == infer(&sandbox, &["model.onnx", "x.npy"], &[]).0 && on_fpga(&report)["launches"] == 5);
}
