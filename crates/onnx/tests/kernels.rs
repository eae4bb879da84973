//! What the kernels compute, on the interpreter.

mod support;

use outboard_onnx::{Format, InputValue, Lowering, Network, Program, Values};
use std::sync::Arc;
use support::standard::{Case, cases};
use support::{Builder, FLOAT, greatest_error, noise, residual_network, run};

fn import(builder: &Builder, shape: &[usize]) -> Network {
    Network::import(&builder.model().unwrap(), &[InputValue::Shape(shape.into())]).unwrap()
}

fn magnitudes(network: &Network, input: &[f32]) -> Vec<f32> {
    let outputs: Vec<usize> = network.layers.iter().map(|layer| layer.output).chain([network.inputs[0]]).collect();
    let (all, mut magnitudes) = (Network { outputs, ..network.clone() }, vec![0.0; network.tensors.len()]);
    for (tensor, values) in all.outputs.iter().zip(run(&all, FLOAT, &[input])) {
        magnitudes[*tensor] = values.to_floats().into_iter().map(f32::abs).fold(0.0, f32::max);
    }
    magnitudes
}

/// The command's own test has the large ones too, but gives all inputs after the first as constants.
#[test]
fn the_standards_small_tests_with_every_float_input_computed() {
    let is_small = |case: &Case| case.inputs.iter().all(|input| input.shape.iter().product::<usize>() < 5000);
    let cases: Vec<Case> = cases().into_iter().filter(is_small).collect();
    assert!(cases.len() >= 245, "only {} were found", cases.len());
    for case in cases {
        let given = case.inputs.iter().map(|input| match input.values {
            Values::Floats(_) => InputValue::Shape(input.shape.clone()),
            Values::Integers(_) => InputValue::Constant(Arc::new(input.clone())),
        });
        let network = Network::import(&case.model, &given.collect::<Vec<_>>());
        let network = network.unwrap_or_else(|why| panic!("{}: {why}", case.path.display()));
        let inputs: Vec<&[f32]> = case.inputs.iter().filter_map(|input| input.values.floats()).collect();
        for (at, values) in run(&network, FLOAT, &inputs).iter().enumerate() {
            case.check(at, network.shape(network.outputs[at]), values);
        }
    }
}

#[test]
fn fusing_saves_layers_and_keeps_the_results() {
    let (plain, input) = (import(&residual_network(), &[2, 3, 7, 6]), noise(252));
    let mut fused = plain.clone();
    fused.fuse(true, &|_, _| true);
    let operators =
        |layer: &outboard_onnx::Layer| Vec::from_iter(layer.origins.iter().map(|o| &o.operator[..])).join("+");
    assert_eq!(
        fused.layers.iter().map(operators).collect::<Vec<_>>().join(" "),
        "Conv+BatchNormalization+Relu Conv+Add Conv Concat MaxPool AveragePool Reshape Gemm+Mul Tanh LogSoftmax"
    );
    assert!(fused.keeps_samples_apart());
    let expected = &run(&plain, FLOAT, &[&input])[0];
    assert!(greatest_error(&run(&fused, FLOAT, &[&input])[0], expected) < 1e-5);
    assert!(greatest_error(&run(&fused, Lowering { has_fma: false, ..FLOAT }, &[&input])[0], expected) < 1e-5);
}

#[test]
fn layers_that_mix_samples_are_noticed() {
    for (operator, attribute) in
        [("Softmax", ("axis", &[0][..])), ("Transpose", ("perm", &[1, 0])), ("ReduceMean", ("axes", &[0]))]
    {
        let mut builder = Builder::new(&[2]);
        let mixed = builder.node(operator, &["x"], &[attribute]);
        builder.node("Add", &["x", &mixed], &[]);
        assert!(!import(&builder, &[2, 2]).keeps_samples_apart(), "{operator}");
    }
}

#[test]
fn a_backward_slice_from_before_the_start_begins_at_the_first_element() {
    let mut builder = Builder::new(&[]);
    let [start, end, axis, step] = [-9, -9, 0, -1].map(|value| builder.integers(&[1], &[value]));
    builder.node("Slice", &["x", &start, &end, &axis, &step], &[]);
    assert_eq!(run(&import(&builder, &[3]), FLOAT, &[&[4.0, 5.0, 6.0]])[0].to_floats(), [4.0]);
}

#[test]
fn the_functions_are_accurate_over_their_whole_range() {
    let sizes = (-300..70).map(|tenth| 2f32.powf(tenth as f32 / 10.0)).chain([0.0, 1e30, f32::INFINITY, f32::NAN]);
    let input: Vec<f32> = sizes.flat_map(|size| [size, -size]).collect();
    let sigmoid: fn(f64) -> f64 = |x| 1.0 / (1.0 + (-x).exp());
    for (operator, exact) in [("Tanh", f64::tanh as fn(f64) -> f64), ("Sigmoid", sigmoid)] {
        let mut builder = Builder::new(&[]);
        builder.node(operator, &["x"], &[]);
        for (x, y) in input.iter().zip(run(&import(&builder, &[input.len()]), FLOAT, &[&input])[0].to_floats()) {
            let (y, exact) = (f64::from(y), exact((*x).into()));
            assert!(
                (y - exact).abs() <= 5e-7 * exact.abs() + 1e-38 || y.is_nan() && x.is_nan(),
                "{operator}({x}) = {y}"
            );
        }
    }
}

#[test]
fn fixed_point_is_close_to_float() {
    let (mut network, input) = (import(&residual_network(), &[2, 3, 7, 6]), noise(252));
    network.fuse(false, &|_, _| true);
    let fixed = run(&network, Lowering { magnitudes: Some(&magnitudes(&network, &input)), ..FLOAT }, &[&input]);
    let error = greatest_error(&fixed[0], &run(&network, FLOAT, &[&input])[0]);
    assert!(error > 0.0 && error < 2e-3, "{error}");
}

#[test]
fn fixed_point_rounds_to_nearest_and_saturates_and_never_wraps() {
    for len in [2, 3000] {
        let mut builder = Builder::new(&[len as i64]);
        let weights = builder.floats(&[len as i64, 1], vec![0.375; len]);
        builder.node("MatMul", &["x", &weights], &[]);
        let network = import(&builder, &[4, len]);
        // Inputs and results up to 16,000 get whole numbers.
        let lowering = Lowering { magnitudes: Some(&vec![16_000.0; network.tensors.len()]), ..FLOAT };
        let program = Program::new(&network, lowering).unwrap();
        assert_eq!(program.layouts[network.outputs[0]].format, Format::Fixed(0));
        assert_eq!(program.steps[0].kernel.to_string().contains("i64"), len > 2);
        let first = |value: f32| [vec![value], vec![0.0; len - 1]].concat();
        let input = [first(1.6), first(-3.0), vec![1e9; len], vec![-1e9; len]].concat();
        let limits = if len > 2 { [32767.0, -32768.0] } else { [24575.0, -24576.0] };
        assert_eq!(run(&network, lowering, &[&input])[0].to_floats(), [[1.0, -1.0], limits].concat());
    }
}

#[test]
fn one_kernel_for_a_single_sample_gives_the_same_bits() {
    let mut b = Builder::new(&[2, 6, 5]);
    let first = b.weighted("x", &[3, 2, 3, 3], &[("pads", &[1, 0, 1, 2])]);
    let first = b.node("Relu", &[&first], &[]);
    let second = b.weighted(&first, &[4, 3, 3, 2], &[("strides", &[2, 1])]);
    let flat = b.node("Flatten", &[&second], &[]);
    let (least, most) = (b.floats(&[], vec![-0.7]), b.floats(&[], vec![1.3]));
    let clipped = b.node("Clip", &[&flat, &least, &most], &[]);
    let hidden = b.weighted(&clipped, &[9, 32], &[]);
    let hidden = b.node("Relu", &[&hidden], &[]);
    b.weighted(&hidden, &[3, 9], &[]);
    let (mut network, input) = (import(&b, &[3, 2, 6, 5]), noise(180));
    network.fuse(false, &|_, _| true);
    let fixed = Lowering { magnitudes: Some(&magnitudes(&network, &input)), ..FLOAT };
    let (expected, count) = (run(&network, fixed, &[&input]), network.layers.len());
    for (first, end) in (0..count).flat_map(|first| (first + 1..=count).map(move |end| (first, end))) {
        let lowering = Lowering { single: &Vec::from_iter((0..count).map(|at| (first..end).contains(&at))), ..fixed };
        let steps = Program::new(&network, lowering).unwrap().steps;
        assert_eq!(steps.iter().filter(|step| step.is_single).map(|step| step.layers.clone()).next(), Some(first..end));
        assert_eq!(run(&network, lowering, &[&input]), expected, "layers {first} to {end}");
    }
}
