//! Reads a model and its inputs, and gives the network the shape of one batch.

use crate::bindings::BoundInputs;
use crate::error::Error;
use crate::options::{NetworkOptions, Precision};
use crate::rules;
use outboard_dataset::{Dataset, Files};
use outboard_onnx::{Model, Network};
use outboard_user_io::InFile;
use std::path::{Path, PathBuf};

/// A default batch has about this many input values. As floats they take 256 KiB, which is a judgement of what lets a
/// batch's tensors stay in a core's second-level cache.
const BATCH_VALUES: usize = 1 << 16;
/// A judgement: a larger batch saves little more on launches, and takes longer to fill the pipeline.
const MAX_DEFAULT_BATCH: usize = 64;

/// A network and the inputs to run it on.
pub struct Workload {
    /// For one batch, with its layers fused and the wanted output alone.
    pub network: Network,
    pub samples: Dataset,
    pub batch: usize,
    /// False where the model mixes values along its first axis. One sample is then its whole input tensor.
    pub has_batch_axis: bool,
    /// The samples of `--calibrate`.
    pub calibration: Option<Dataset>,
}

/// Makes networks of one model, for any shape of its data.
struct Importer<'a> {
    file: &'a Path,
    model: &'a Model,
    inputs: BoundInputs<'a>,
    /// The position of the wanted one among the model's outputs.
    output: usize,
}

pub fn read_model(file: &Path) -> Result<Model, InFile> {
    Model::read(file).map_err(|why| InFile::new(file, why))
}

impl Workload {
    /// Makes every check that needs no engine.
    pub fn open(file: &Path, inputs: &[PathBuf], options: &NetworkOptions) -> Result<Workload, Error> {
        let model = read_model(file)?;
        let importer = Importer::new(file, &model, options)?;
        let files = Files::open(inputs)?;
        let shape = files.complete(&importer.inputs.data.shape);

        let has_batch_axis = importer.has_batch_axis(&shape);
        // What is wrong with the model is told before what is wrong with the inputs, which may only follow from it.
        let unbatched = if has_batch_axis { None } else { Some(importer.import(&shape)?) };
        let sample_shape = &shape[usize::from(has_batch_axis)..];
        let samples = Dataset::new(files, sample_shape, options.preparation())?;
        let required_batch = if has_batch_axis { importer.fixed_batch() } else { Some(1) };
        let batch = choose_batch(required_batch, options.batch.map(|batch| batch as usize), &samples)?;
        let mut network = match unbatched {
            Some(network) => network,
            None => importer.import_batch(batch, sample_shape)?,
        };

        rules::check(&options.rules, &network)?;
        let is_float = options.precision == Precision::Float;
        network.fuse(is_float, &|first, second| rules::may_fuse(&options.rules, first, second));
        let calibration = calibration_samples(options, sample_shape)?;
        Ok(Workload { network, samples, batch, has_batch_axis, calibration })
    }
}

impl<'a> Importer<'a> {
    fn new(file: &'a Path, model: &'a Model, options: &NetworkOptions) -> Result<Importer<'a>, Error> {
        let position = |name: &String| model.outputs.iter().position(|output| output == name);
        let output = options.result.as_ref().map_or(Some(0), position);
        let output = output.ok_or_else(|| Error::UnknownOutput { outputs: model.outputs.clone() })?;
        Ok(Importer { file, model, inputs: BoundInputs::new(model, &options.bind)?, output })
    }

    fn import(&self, shape: &[usize]) -> Result<Network, InFile> {
        let given = self.inputs.with_data_shape(shape);
        let mut network = Network::import(self.model, &given).map_err(|why| InFile::new(self.file, why))?;
        network.outputs = vec![network.outputs[self.output]];
        network.prune();
        Ok(network)
    }

    fn import_batch(&self, batch: usize, sample_shape: &[usize]) -> Result<Network, InFile> {
        self.import(&[&[batch], sample_shape].concat())
    }

    /// The length of the first axis, if the model does not leave it open.
    fn fixed_batch(&self) -> Option<usize> {
        self.inputs.data.shape.first().copied().flatten()
    }

    /// ONNX does not mark a batch axis. So the first is tried as one, with the fewest samples that could be mixed.
    fn has_batch_axis(&self, shape: &[usize]) -> bool {
        let Some((_, sample_shape)) = shape.split_first() else { return false };
        let trial = || self.import_batch(self.fixed_batch().unwrap_or(2), sample_shape);
        !sample_shape.contains(&0) && trial().is_ok_and(|network| network.keeps_samples_apart())
    }
}

fn choose_batch(required: Option<usize>, asked: Option<usize>, samples: &Dataset) -> Result<usize, Error> {
    match (required, asked) {
        (Some(required), Some(asked)) if required != asked => Err(Error::BatchIsFixed(required)),
        (Some(batch), _) | (None, Some(batch)) => Ok(batch),
        (None, None) => Ok((BATCH_VALUES / samples.size().max(1)).clamp(1, MAX_DEFAULT_BATCH).min(samples.count())),
    }
}

fn calibration_samples(options: &NetworkOptions, sample_shape: &[usize]) -> Result<Option<Dataset>, Error> {
    if options.calibrate.is_empty() {
        return Ok(None);
    }
    if options.precision == Precision::Float {
        return Err(Error::CalibrationUnused);
    }
    Ok(Some(Dataset::new(Files::open(&options.calibrate)?, sample_shape, options.preparation())?))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::example;

    fn open(arguments: &[&str]) -> Result<Workload, Error> {
        example::open(&example::parse(arguments).unwrap())
    }

    #[test]
    fn the_network_has_the_shape_of_a_batch() {
        for (arguments, batch) in [(&[][..], MAX_DEFAULT_BATCH), (&["--batch=7"], 7)] {
            let Workload { network, has_batch_axis, .. } = open(arguments).unwrap();
            assert!(has_batch_axis);
            assert_eq!(network.shape(network.inputs[0]), [batch, 1, 28, 28]);
        }
    }

    #[test]
    fn a_model_that_fixes_its_batch_takes_no_other() {
        let samples = open(&[]).unwrap().samples;
        assert_eq!(choose_batch(Some(4), None, &samples).unwrap(), 4);
        assert!(matches!(choose_batch(Some(4), Some(5), &samples), Err(Error::BatchIsFixed(4))));
    }

    #[test]
    fn options_that_do_not_fit_the_model_are_refused() {
        assert!(matches!(open(&["--result=absent"]), Err(Error::UnknownOutput { .. })));
        assert!(matches!(open(&["--bind=absent=x.npy"]), Err(Error::UnknownInput(_))));
        assert!(matches!(open(&["--place=Dense=gpu"]), Err(Error::UnknownLayer { .. })));
        assert!(matches!(open(&["--calibrate=x.npy"]), Err(Error::CalibrationUnused)));
    }
}
