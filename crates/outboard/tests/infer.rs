//! `outboard infer`: the standard's tests, the example, placement, fixed point and bad input.

#[path = "../../onnx/tests/support/mod.rs"]
mod models;
mod support;

use models::standard::cases;
use models::{Builder, noise, residual_network};
use outboard_dataset::{Array, Element, npy_header};
use outboard_onnx::{Constant, Values};
use serde_json::Value;
use support::{OUTBOARD, Sandbox, root, text};

fn save(sandbox: &Sandbox, name: &str, Constant { shape, values }: &Constant) -> String {
    let element = if values.floats().is_some() { Element::F32 } else { Element::I64 };
    std::fs::write(sandbox.path(name), [npy_header(element, shape), values.to_bytes()].concat()).unwrap();
    sandbox.path(name)
}

fn example(name: &str) -> String {
    root().join("examples/lenet").join(name).to_str().unwrap().into()
}

/// A sandbox with `model.onnx`, and random inputs in `x.npy`.
fn with_model(builder: &Builder, shape: &[usize]) -> Sandbox {
    let sandbox = Sandbox::new();
    std::fs::write(sandbox.path("model.onnx"), builder.bytes()).unwrap();
    save(&sandbox, "x.npy", &Constant { shape: shape.into(), values: Values::Floats(noise(shape.iter().product())) });
    sandbox
}

struct Inferred {
    outputs: Array,
    report: Value,
    table: String,
}

fn infer(sandbox: &Sandbox, arguments: &[&str]) -> Inferred {
    let output = sandbox.outboard(&[&["infer", "-o", "y.npy", "--report", "report.json"], arguments].concat());
    assert!(output.status.success(), "{arguments:?}: {}", text(&output.stderr));
    Inferred {
        outputs: Array::open(sandbox.path("y.npy").as_ref()).unwrap(),
        report: serde_json::from_slice(&std::fs::read(sandbox.path("report.json")).unwrap()).unwrap(),
        table: text(&output.stderr),
    }
}

impl Inferred {
    fn regions(&self) -> &[Value] {
        self.report["regions"].as_array().unwrap()
    }

    fn placement(&self) -> String {
        let one = |region: &Value| format!("{}={}", region["operators"][0], region["engine"]).replace('"', "");
        self.regions().iter().map(one).collect::<Vec<_>>().join(" ")
    }
}

fn standard_tests(parity: usize) {
    let (sandbox, mut cases) = (Sandbox::new(), cases());
    cases.retain(|case| case.model.inputs.first().is_some_and(|port| port.is_float));
    assert!(cases.len() >= 245, "only {} were found", cases.len());
    for case in cases.iter().skip(parity).step_by(2) {
        let mut arguments = vec![case.path.to_str().unwrap().to_owned(), save(&sandbox, "x.npy", &case.inputs[0])];
        for (at, (port, input)) in case.model.inputs.iter().zip(&case.inputs).enumerate().skip(1) {
            arguments.push(format!("--bind={}={}", port.name, save(&sandbox, &format!("{at}.npy"), input)));
        }
        for (at, name) in case.model.outputs.iter().enumerate() {
            let arguments: Vec<&str> = arguments.iter().map(String::as_str).chain(["--result", name]).collect();
            let outputs = infer(&sandbox, &arguments).outputs;
            case.check(
                at,
                &outputs.shape,
                &outputs.integers().map_or(Values::Floats(outputs.floats()), Values::Integers),
            );
        }
    }
}

#[test]
fn the_standards_even_tests() {
    standard_tests(0);
}

#[test]
fn the_standards_odd_tests() {
    standard_tests(1);
}

#[test]
fn the_example_prints_classes_accuracy_and_layers() {
    let [model, digits, labels] = ["lenet.onnx", "digits.idx.gz", "labels.idx.gz"].map(example);
    let output = Sandbox::new().outboard(&["infer", &model, &digits, "--labels", &labels]);
    let (lines, table) = (text(&output.stdout), text(&output.stderr));
    assert_eq!(lines.lines().count(), 501, "{table}");
    assert!(lines.starts_with(&format!("{digits}[0]\t7\t1.0000\n")), "{lines}");
    assert!(lines.ends_with("accuracy: 99.40% (497 of 500)\n"), "{lines}");
    assert!(table.contains("Conv+Relu  cpu") && table.contains("(an estimate)") && !table.contains('\r'), "{table}");
}

#[test]
fn a_terminal_gets_a_progress_bar() {
    let spawn = "import pty, sys; sys.exit(pty.spawn(sys.argv[1:]))";
    let command =
        ["python3", "-c", spawn, OUTBOARD, "infer", &example("lenet.onnx"), &example("digits.idx.gz"), "-oy.npy"];
    let screen = text(&Sandbox::new().plain(&command).stdout);
    assert!(screen.contains("inferring [") && screen.contains(" of 500\r\x1b[K  layer"), "{screen}");
}

#[test]
fn the_examples_convolutions_run_on_the_gpu_in_fixed_point() {
    let [model, digits, labels] = ["lenet.onnx", "digits.idx.gz", "labels.idx.gz"].map(example);
    let (sandbox, common) = (Sandbox::new(), [&model, &digits, "--labels", &labels, "--precision", "fix16"]);
    let split = infer(&sandbox, &[&common[..], &["--place", "Conv=gpu"]].concat());
    assert_eq!(
        split.placement(),
        "Conv=gpu MaxPool=gpu Conv=gpu MaxPool=gpu Conv=gpu Flatten=cpu Gemm=cpu Softmax=cpu"
    );
    let moved: Vec<u64> = split.regions().iter().map(|region| region["bytes_moved"].as_u64().unwrap()).collect();
    assert_eq!(moved, [28 * 28, 0, 0, 0, 64, 0, 0, 0].map(|values| 512 * 2 * values));
    assert!(split.regions().iter().all(|region| region["kind"] == "layer" && region["launches"] == 8));
    let (fixed, is_simulated) = (&split.report["fixed_point"], split.regions()[0]["simulated"] == true);
    assert!(fixed["changed_predictions"] == 0 && fixed["float_accuracy"] == split.report["accuracy"], "{fixed}");
    assert!((1e-6..1e-2).contains(&fixed["max_error"].as_f64().unwrap()), "{fixed}");
    assert_eq!(split.table.contains("gpu (simulated)"), is_simulated);
    assert_eq!(split.outputs.floats(), infer(&sandbox, &common).outputs.floats());
}

#[test]
fn no_placement_or_batch_changes_a_bit() {
    let sandbox = with_model(&residual_network(), &[7, 3, 7, 6]);
    let with = |options: &[&str]| infer(&sandbox, &[&["model.onnx", "x.npy"], options].concat());
    let (plain, split) = (with(&[]), with(&["--place", "gpu,conv3=cpu,Gemm=cpu", "--batch", "2"]));
    assert!(split.placement().starts_with("Conv=gpu Conv=cpu Conv=gpu Concat=gpu"), "{}", split.placement());
    assert_eq!((&plain.outputs.shape[..], plain.outputs.floats()), (&[7, 5][..], split.outputs.floats()));
    assert_eq!(plain.outputs.floats(), with(&["--batch", "3", "--threads", "1"]).outputs.floats());
    // An operator that is placed elsewhere is not fused.
    assert!(with(&["--place", "Relu=gpu"]).placement().starts_with("Conv=cpu Relu=gpu Conv=cpu"));

    let sandbox = sandbox.with("OUTBOARD_VECTORS", "sse2");
    let unfused = Values::Floats(infer(&sandbox, &["model.onnx", "x.npy"]).outputs.floats());
    assert!(models::greatest_error(&unfused, &Values::Floats(plain.outputs.floats())) < 1e-5);
}

#[test]
fn the_planner_leaves_a_simulated_gpu_alone_and_energy_follows_the_device_file() {
    let mut builder = Builder::new(&[4]);
    builder.weighted("x", &[3, 4], &[]);
    let sandbox = with_model(&builder, &[2, 4]).with_oclgrind();
    std::fs::write(sandbox.path("own.toml"), "version = 1\nengine = 'cpu'\nname = 'mine'\nwatts = 10").unwrap();
    let inferred = infer(&sandbox, &["model.onnx", "x.npy", "--device", "own.toml", "--threads", "3"]);
    assert_eq!(inferred.placement(), "Gemm=cpu");
    let [joules, seconds] = [&inferred.report["estimated_joules_per_input"], &inferred.regions()[0]["seconds"]];
    assert!((joules.as_f64().unwrap() / seconds.as_f64().unwrap() - 15.0).abs() < 1e-6, "{:#}", inferred.report);
}

#[test]
fn inputs_are_scaled_and_saturate_beyond_the_calibration() {
    let mut builder = Builder::new(&[2]);
    builder.node("Relu", &["x"], &[]);
    let sandbox = with_model(&builder, &[2]);
    for (name, values) in [("x.npy", [3.0, 800.0]), ("small.npy", [3.0, 1.0])] {
        save(&sandbox, name, &Constant { shape: vec![2], values: Values::Floats(values.into()) });
    }
    let with = |options: &[&str]| infer(&sandbox, &[&["model.onnx", "x.npy"], options].concat()).outputs.floats();
    assert_eq!(with(&["--scale", "1/2", "--mean", "-0.5,100", "--std", "4"]), [0.5, 75.0]);
    assert_eq!(with(&["--precision", "fix16", "--calibrate", "small.npy"]), [3.0, 32767.0 / 4096.0]);
}

#[test]
fn each_mistake_gets_one_line() {
    let (sandbox, mut odd) = (with_model(&residual_network(), &[2, 3, 7, 6]), Builder::new(&[4]));
    ["Erf", "Relu", "Cos"].into_iter().for_each(|operator| drop(odd.node(operator, &["x"], &[])));
    let files: [(&str, &[u8]); 5] = [
        ("odd.onnx", &odd.bytes()),
        ("short.onnx", &residual_network().bytes()[..900]),
        ("claims.npy", &npy_header(Element::F32, &[1 << 23, 3, 7, 6])),
        ("labels.txt", b"1 2 3"),
        ("later.toml", b"version = 2\nengine = 'cpu'\nname = ''\nwatts = 1"),
    ];
    files.into_iter().for_each(|(name, bytes)| std::fs::write(sandbox.path(name), bytes).unwrap());
    save(&sandbox, "wide.npy", &Constant { shape: vec![3, 6, 7], values: Values::Floats(noise(126)) });
    for (arguments, message) in [
        ("odd.onnx x.npy", "odd.onnx: these operators are not supported: Cos (cos2); Erf (erf0)"),
        ("short.onnx x.npy", "short.onnx: it is cut short, damaged, or not an ONNX model"),
        ("absent.onnx x.npy", "absent.onnx: it cannot be read"),
        ("model.onnx claims.npy", "claims.npy: its header claims 4227858432 bytes of data, and it has 0"),
        (
            "model.onnx x.npy wide.npy",
            "wide.npy: its shape is [3, 6, 7], and the model takes inputs of shape [3, 7, 6]",
        ),
        ("model.onnx model.onnx", "model.onnx: it is not a .npy, IDX, PNG or JPEG file"),
        ("model.onnx x.npy --labels labels.txt", "labels.txt: it has 3 labels, and there are 2 inputs"),
        ("model.onnx x.npy --mean 1,2", "one for each channel, of which there are 3"),
        ("model.onnx x.npy --place Dense=gpu", "--place names `Dense`, which is no layer of the model"),
        ("model.onnx x.npy --place Gemm=fpga", "layers on the FPGA need --precision fix16"),
        (
            "model.onnx x.npy --place Tanh=fpga --precision fix16",
            "the FPGA cannot be used: tanh16 is not a dense layer",
        ),
        ("model.onnx x.npy --bind y=x.npy", "--bind names `y`, which is not an input"),
        ("model.onnx x.npy --device later.toml", "later.toml: line 1: this Outboard reads version 1, and not 2"),
        ("model.onnx x.npy -o absent/y.npy", "cannot write absent/y.npy"),
    ] {
        // A gigabyte of address space is far less than the headers claim.
        let limit = if arguments.contains("fix16") { "" } else { "ulimit -v 1000000;" };
        let output = sandbox.plain(&["sh", "-c", &format!("{limit} exec \"$0\" infer {arguments}"), OUTBOARD]);
        let said = text(&output.stderr);
        assert!(said.contains(message) && said.lines().count() == 1, "{arguments}: {said}");
        assert!(output.status.code() == Some(125) && output.stdout.is_empty(), "{arguments}");
    }
}
