//! Models that are damaged, hostile or beyond the limits. `OUTBOARD_SEEDS` sets how many are made at random.

mod support;

use fastrand::Rng;
use outboard_onnx::proto::{self, Message};
use outboard_onnx::{InputValue, Lowering, LoweringError, Model, ModelError, Network, Program};
use std::path::Path;
use support::{Builder, FLOAT, residual_network, run};

fn network(model: &Model) -> Result<Network, ModelError> {
    let given =
        |port: &outboard_onnx::ModelInput| InputValue::Shape(port.shape.iter().map(|len| len.unwrap_or(2)).collect());
    Network::import(model, &model.inputs.iter().map(given).collect::<Vec<_>>())
}

fn refusal(builder: &Builder) -> String {
    builder.model().and_then(|model| network(&model)).err().expect("it is refused").to_string()
}

/// Whatever is accepted must become kernels that parse, and that stay in bounds.
fn is_accepted(bytes: Vec<u8>, proves: bool) -> bool {
    let lower = |mut network: Network| {
        network.keeps_samples_apart();
        network.fuse(proves, &|_, _| true);
        let magnitudes = vec![3.0; network.tensors.len()];
        let single = Vec::from_iter(network.layers.iter().map(|layer| layer.suits_single_kernel()));
        let fixed = Lowering { magnitudes: Some(&magnitudes), ..FLOAT };
        let programs = [FLOAT, fixed, Lowering { single: &single, ..fixed }].map(|way| Program::new(&network, way));
        assert!(!programs.iter().any(|program| matches!(program, Err(LoweringError::Malformed(_)))));
        for step in programs.iter().flatten().flat_map(|program| &program.steps) {
            let kernel =
                outboard_ir::parse(&step.kernel.to_string()).unwrap_or_else(|why| panic!("{why}\n{}", step.kernel));
            if proves {
                outboard_poly::prove_safe(&kernel).unwrap_or_else(|why| panic!("{why}\n{kernel}"));
            }
        }
    };
    let outcome = Model::decode(bytes, Path::new(".")).and_then(|model| network(&model)).map(lower);
    outcome.inspect_err(|why| assert!(!why.to_string().contains('\n'), "{why}")).is_ok()
}

fn seeds(usual: u64) -> impl Iterator<Item = Rng> {
    (0..std::env::var("OUTBOARD_SEEDS").map_or(usual, |count| count.parse().unwrap())).map(Rng::with_seed)
}

#[test]
fn every_truncation_is_refused() {
    let bytes = residual_network().bytes();
    assert!(is_accepted(bytes.clone(), true));
    (0..bytes.len()).for_each(|len| assert!(!is_accepted(bytes[..len].into(), false), "{len} bytes"));
}

#[test]
fn damaged_bytes_never_panic() {
    let bytes = residual_network().bytes();
    let damaged = |mut random: Rng| {
        let mut bytes = bytes.clone();
        for _ in 0..random.usize(1..4) {
            let at = random.usize(..bytes.len());
            bytes[at] = [0, 0xff, bytes[at] ^ 1, random.u8(..)][random.usize(..4)];
        }
        is_accepted(bytes, false)
    };
    let outcomes: Vec<bool> = seeds(1500).map(damaged).collect();
    assert!(outcomes.contains(&true) && outcomes.contains(&false));
}

fn mutate(graph: &mut proto::Graph, operators: &[String], random: &mut Rng) {
    let extremes = [0, 1, 2, 3, -1, -2, 5, 1 << 16, 1 << 31, i64::MAX, i64::MIN];
    let (number, at) = (random.choice(extremes).unwrap(), random.usize(..graph.node.len()));
    let node = &mut graph.node[at];
    let shapes = graph.input.iter_mut().filter_map(|input| input.ty.as_mut()?.tensor_type.as_mut()?.shape.as_mut());
    match random.usize(..8) {
        0 => node.op_type.clone_from(random.choice(operators).unwrap()),
        1 => node.input.truncate(random.usize(..3)),
        2 => random.shuffle(&mut node.input),
        3 => shapes.filter(|_| random.bool()).for_each(|shape| _ = shape.dim.pop()),
        4 => shapes
            .flat_map(|shape| &mut shape.dim)
            .filter(|_| random.u8(..4) == 0)
            .for_each(|dim| dim.dim_value = Some(number)),
        5 => {
            let lists = graph.initializer.iter_mut().flat_map(|tensor| &mut tensor.int64_data);
            lists.filter(|_| random.bool()).for_each(|value| *value = number);
        }
        _ => {
            let numbers = node.attribute.iter_mut().flat_map(|one| one.ints.iter_mut().chain([&mut one.i]));
            numbers.filter(|_| random.u8(..3) == 0).for_each(|value| *value = number);
        }
    }
}

#[test]
fn odd_graphs_are_refused_or_give_safe_kernels() {
    let mut models = vec![residual_network().proto(); 20];
    for case in support::standard::cases() {
        let mut model = proto::Model::decode(&std::fs::read(&case.path).unwrap()[..]).unwrap();
        // Shapes and axes become constants, so that they can be changed too.
        let lists = case.model.inputs.iter().zip(&case.inputs).filter_map(|(port, input)| {
            let (dims, int64_data) =
                (input.shape.iter().map(|len| *len as i64).collect(), input.values.integers()?.into());
            Some(proto::Tensor {
                name: port.name.clone(),
                dims,
                int64_data,
                data_type: proto::INT64,
                ..Default::default()
            })
        });
        model.graph.as_mut().unwrap().initializer.extend(lists);
        models.push(model);
    }
    let nodes = models.iter().flat_map(|model| &model.graph.as_ref().unwrap().node);
    let operators: Vec<String> = nodes.map(|node| node.op_type.clone()).collect();
    let odd = |mut random: Rng| {
        let mut model = random.choice(&models).unwrap().clone();
        (0..random.usize(1..4)).for_each(|_| mutate(model.graph.as_mut().unwrap(), &operators, &mut random));
        is_accepted(model.encode_to_vec(), random.u8(..8) == 0)
    };
    let outcomes: Vec<bool> = seeds(4000).map(odd).collect();
    assert!(outcomes.contains(&true) && outcomes.contains(&false));
}

#[test]
fn all_unsupported_nodes_are_listed() {
    let mut builder = Builder::new(&[4]);
    for operator in ["Erf", "Relu", "LSTM", "Erf"] {
        builder.node(operator, &["x"], &[]);
    }
    builder.graph.node[1].domain = "com.example".into();
    let listed = "Erf (erf0, erf3); LSTM (lstm2); com.example.Relu (relu1)";
    assert_eq!(refusal(&builder), format!("these operators are not supported: {listed}"));
}

#[test]
fn sizes_that_are_only_claimed_take_no_memory() {
    let mut builder = Builder::new(&[4]);
    let short = builder.floats(&[1 << 14, 1 << 14], vec![0.0]);
    builder.node("Add", &["x", &short], &[]);
    assert!(refusal(&builder).ends_with("needs 268435456 values, and it has 1"));
    builder.graph.initializer[0].dims = vec![1 << 40, 1 << 40];
    assert!(refusal(&builder).ends_with("over the limit of 2^28 elements"));

    let mut builder = Builder::new(&[4]);
    let shape = builder.integers(&[2], &[1 << 14, 1 << 14]);
    builder.node("ConstantOfShape", &[&shape], &[]);
    assert!(refusal(&builder).ends_with("far larger than the model"));
}

#[test]
fn external_weights_come_from_the_models_folder_only() {
    let outer = tempfile::tempdir().unwrap();
    let folder = outer.path().join("model");
    std::fs::create_dir(&folder).unwrap();
    let data: Vec<u8> = [9f32, 1.5, -2.0].into_iter().flat_map(f32::to_le_bytes).collect();
    for file in [folder.join("weights"), outer.path().join("secret")] {
        std::fs::write(file, &data).unwrap();
    }
    std::os::unix::fs::symlink("../secret", folder.join("link")).unwrap();
    let read = |location: &str, offset: &str| {
        let mut builder = Builder::new(&[2]);
        let weights = builder.floats(&[2], Vec::new());
        builder.node("Mul", &["x", &weights], &[]);
        let entry = |(key, value): (&str, &str)| proto::Entry { key: key.into(), value: value.into() };
        builder.graph.initializer[0].external_data = [("location", location), ("offset", offset)].map(entry).into();
        std::fs::write(folder.join("model.onnx"), builder.bytes()).unwrap();
        Model::read(&folder.join("model.onnx")).and_then(|model| network(&model))
    };
    assert_eq!(run(&read("weights", "4").unwrap(), FLOAT, &[&[2.0; 4]])[0].to_floats(), [3.0, -4.0, 3.0, -4.0]);
    for location in ["../secret", "link", ".", outer.path().join("secret").to_str().unwrap()] {
        assert!(
            read(location, "0").err().unwrap().to_string().ends_with("is not a file inside the model's folder"),
            "{location}"
        );
    }
    assert!(
        read("weights", "8").err().unwrap().to_string().ends_with("it needs 8 bytes of weights, which has 4 for it")
    );
    assert!(read("absent", "0").err().unwrap().to_string().contains("its file absent cannot be read"));
}
