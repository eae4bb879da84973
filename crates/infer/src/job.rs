//! From the files to a plan: reading, batching, fusing, calibrating and placing.

use super::options::{Precision, Setup};
use super::place::{self};
use super::stations::Stations;
use super::{pipeline, planner};
use outboard_dataset::{Array, Files, Samples};
use outboard_engine_cpu::Vectors;
use outboard_onnx::{Constant, Given, Lowering, Model, Network, Port, Program, Step, Values, elements, printable};
use outboard_planner::Engine;
use std::path::{Path, PathBuf};
use std::sync::Arc;

/// A default batch has about this many input values, so that its tensors stay in the caches.
const BATCH_VALUES: usize = 1 << 16;
const MAX_BATCH: usize = 64;
/// How many inputs choose the scales, unless others are named for that.
const CALIBRATION_SAMPLES: usize = 256;

pub struct Job {
    pub network: Network,
    pub samples: Samples,
    pub batch: usize,
    /// False where the model mixes values along its first axis. One input is then its whole tensor.
    pub has_batch_axis: bool,
    calibration: Option<Samples>,
}

/// A network with its kernels, and the engine for each layer.
pub struct Plan {
    pub network: Network,
    pub program: Program,
    pub places: Vec<Engine>,
    pub batch: usize,
}

impl Plan {
    pub fn place(&self, step: &Step) -> Engine {
        self.places[step.layers.start]
    }
}

fn bound(port: &Port, file: &Path) -> Result<Given, String> {
    let (array, name) = (Array::open(file)?, printable(&port.name));
    let fits = |(len, wanted): (&usize, &Option<usize>)| wanted.is_none_or(|wanted| wanted == *len);
    if array.shape.len() != port.shape.len() || !array.shape.iter().zip(&port.shape).all(fits) {
        return Err(format!("{}: its shape {:?} is not that of the input {name}", file.display(), array.shape));
    }
    elements(&array.shape)?;
    let values =
        if port.is_float { Some(Values::Floats(array.floats())) } else { array.integers().map(Values::Integers) };
    let values = values.ok_or_else(|| format!("{}: the input {name} takes integers", file.display()))?;
    Ok(Given::Constant(Arc::new(Constant { shape: array.shape, values })))
}

/// The model's input for the samples, and the values of the others.
pub fn bindings<'a>(model: &'a Model, setup: &Setup) -> Result<(&'a Port, Vec<Option<Given>>), String> {
    if let Some((name, _)) = setup.bind.iter().find(|(name, _)| model.inputs.iter().all(|port| port.name != *name)) {
        return Err(format!("--bind names `{}`, which is not an input of the model", printable(name)));
    }
    let file = |port: &Port| setup.bind.iter().rev().find(|(name, _)| *name == port.name).map(|binding| &binding.1);
    let open = match model.inputs.iter().filter(|port| file(port).is_none()).collect::<Vec<_>>()[..] {
        [port] if port.is_float => port,
        [port] => return Err(format!("the model's input {} does not take 32-bit floats", printable(&port.name))),
        [] => return Err("the model has no input left for the data".into()),
        [_, other, ..] => return Err(format!("the model has more inputs: add --bind {}=FILE", printable(&other.name))),
    };
    let given = model.inputs.iter().map(|port| file(port).map(|file| bound(port, file)).transpose());
    Ok((open, given.collect::<Result<_, _>>()?))
}

impl Job {
    /// Makes every check that needs no engine.
    pub fn open(path: &Path, inputs: &[PathBuf], setup: &Setup) -> Result<Job, String> {
        let in_model = |why: outboard_onnx::ModelError| format!("{}: {why}", path.display());
        let model = Model::read(path).map_err(in_model)?;
        let wanted = setup.result.as_ref().map_or(Some(0), |name| model.outputs.iter().position(|own| own == name));
        let wanted = wanted.ok_or_else(|| {
            format!("--result must name one of the model's outputs, which are {}", printable(&model.outputs.join(", ")))
        })?;
        let ((port, given), files) = (bindings(&model, setup)?, Files::open(inputs)?);
        let shape = files.complete(&port.shape);
        let import = |shape: &[usize]| {
            let given: Vec<Given> =
                given.iter().map(|given| given.clone().unwrap_or(Given::Shape(shape.into()))).collect();
            let mut network = Network::import(&model, &given).map_err(in_model)?;
            network.outputs = vec![network.outputs[wanted]];
            network.prune();
            Ok::<_, String>(network)
        };
        let with_batch = |batch: usize| import(&[&[batch], shape.get(1..).unwrap_or_default()].concat());
        let fixed = port.shape.first().copied().flatten();
        let has_batch_axis = !shape.is_empty()
            && !shape[1..].contains(&0)
            && with_batch(fixed.unwrap_or(2)).is_ok_and(|network| network.keeps_samples_apart());
        if !has_batch_axis {
            import(&shape)?;
        }
        let each = &shape[usize::from(has_batch_axis)..];
        let samples = Samples::new(files, each, setup.preparation())?;
        let usual = (BATCH_VALUES / samples.size().max(1)).clamp(1, MAX_BATCH).min(samples.count());
        let batch = match (if has_batch_axis { fixed } else { Some(1) }, setup.batch.map(|batch| batch as usize)) {
            (Some(own), Some(other)) if own != other => return Err(format!("--batch must be {own} for this model")),
            (own, chosen) => own.or(chosen).unwrap_or(usual),
        };
        let mut network = if has_batch_axis { with_batch(batch)? } else { import(&shape)? };
        place::check(&setup.place, &network)?;
        network
            .fuse(setup.precision == Precision::Float, &|first, second| place::may_join(&setup.place, first, second));
        if setup.precision == Precision::Float && !setup.calibrate.is_empty() {
            return Err("--calibrate is for --precision fix16".into());
        }
        let calibration = (!setup.calibrate.is_empty()).then(|| Files::open(&setup.calibrate));
        let calibration = calibration.map(|files| Samples::new(files?, each, setup.preparation())).transpose()?;
        Ok(Job { network, samples, batch, has_batch_axis, calibration })
    }

    pub fn plan(
        &self,
        network: Network,
        places: Vec<Engine>,
        magnitudes: Option<&[f32]>,
        stations: &Stations,
    ) -> Result<Plan, String> {
        let single: Vec<bool> = places.iter().map(|place| *place == Engine::Fpga).collect();
        let lowering = Lowering { magnitudes, single: &single, has_fma: stations.host.vectors >= Vectors::Avx2 };
        let program = Program::new(&network, lowering).map_err(|why| format!("the FPGA cannot be used: {why}"))?;
        Ok(Plan { network, program, places, batch: self.batch })
    }

    /// In floats on the cores, with these tensors as the outputs.
    pub fn reference(&self, outputs: &[usize], stations: &Stations) -> Result<Plan, String> {
        let network = Network { outputs: outputs.into(), ..self.network.clone() };
        self.plan(network, vec![Engine::Cpu; self.network.layers.len()], None, stations)
    }

    /// The greatest magnitude that the samples give each tensor.
    fn calibrate(&self, stations: &Stations) -> Result<Vec<f32>, String> {
        let Network { layers, inputs, tensors, .. } = &self.network;
        let all: Vec<usize> = layers.iter().map(|layer| layer.output).chain(inputs.iter().copied()).collect();
        let first = (&self.samples, self.samples.count().min(CALIBRATION_SAMPLES));
        let samples = self.calibration.as_ref().map_or(first, |own| (own, own.count()));
        let (mut magnitudes, mut is_finite) = (vec![0f32; tensors.len()], true);
        pipeline::run(&self.reference(&all, stations)?, stations, samples, &mut |count, outputs| {
            for (tensor, values) in all.iter().zip(outputs) {
                let values = values.floats().unwrap_or_default();
                let is_sampled = self.has_batch_axis && self.network.shape(*tensor).first() == Some(&self.batch);
                let values = if is_sampled { &values[..values.len() / self.batch * count] } else { values };
                is_finite &= values.iter().all(|value| value.is_finite());
                magnitudes[*tensor] = values.iter().fold(magnitudes[*tensor], |most, value| most.max(value.abs()));
            }
        })?;
        is_finite.then_some(magnitudes).ok_or(
            "the samples give infinities or NaNs, which fixed point cannot hold; check --scale, --mean and --std"
                .into(),
        )
    }

    /// The plan that the options ask for. Its engines are not yet connected.
    pub fn planned(&self, setup: &Setup, stations: &mut Stations) -> Result<Plan, String> {
        let (chosen, is_fixed) = (place::chosen(&setup.place, &self.network), setup.precision == Precision::Fix16);
        if chosen.contains(&Some(Engine::Fpga)) && !is_fixed {
            return Err("layers on the FPGA need --precision fix16".into());
        }
        let offers = if chosen.contains(&None) { stations.offers() } else { Default::default() };
        let places = planner::plan(&self.network, &chosen, &offers, if is_fixed { 2 } else { 4 });
        let magnitudes = is_fixed.then(|| self.calibrate(stations)).transpose()?;
        self.plan(self.network.clone(), places, magnitudes.as_deref(), stations)
    }
}
