"""What the network benchmarks need from PyTorch and onnxruntime. It runs in the environment that setup.sh makes."""

import argparse
import time
from pathlib import Path

import numpy

THREADS = 2
IMAGES = 40


def export(folder: Path) -> None:
    import timm
    import torch

    model = timm.create_model("resnet18.a1_in1k", pretrained=True).eval()
    example = torch.zeros(2, 3, 224, 224)
    torch.onnx.export(model, (example,), folder / "resnet18.onnx", dynamic_shapes=({0: "batch"},), verbose=False)
    numpy.save(folder / "noise.npy", numpy.random.default_rng(0).standard_normal((IMAGES, 3, 224, 224), numpy.float32))


def dense(inputs: int, folder: Path) -> None:
    """Writes a layer with ten outputs, and some inputs for it."""
    from onnx import TensorProto, helper, numpy_helper, save

    random = numpy.random.default_rng(0)
    weights = numpy_helper.from_array(random.standard_normal((inputs, 10), numpy.float32), "w")
    x, y = (helper.make_tensor_value_info(name, TensorProto.FLOAT, [1, n]) for name, n in [("x", inputs), ("y", 10)])
    graph = helper.make_graph([helper.make_node("Gemm", ["x", "w"], ["y"])], "dense", [x], [y], [weights])
    save(helper.make_model(graph), folder / "dense.onnx")
    numpy.save(folder / "dense.npy", random.standard_normal((8, inputs), numpy.float32))


def run(model: Path, inputs: Path, batch: int, outputs: Path) -> None:
    """Prints the seconds for each input, and the greatest difference from the outputs in the file."""
    import onnxruntime

    settings = onnxruntime.SessionOptions()
    settings.intra_op_num_threads = THREADS
    session = onnxruntime.InferenceSession(model, settings, providers=["CPUExecutionProvider"])
    if inputs.suffix == ".npy":
        values = numpy.load(inputs)
    else:
        values = numpy.fromfile(inputs, numpy.uint8, offset=16).reshape(-1, 1, 28, 28).astype(numpy.float32) / 255
    name = session.get_inputs()[0].name
    feeds = [{name: values[first : first + batch]} for first in range(0, len(values), batch)]
    for feed in feeds[:3]:
        session.run(None, feed)
    started = time.perf_counter()
    results = [session.run(None, feed)[0] for feed in feeds]
    seconds = time.perf_counter() - started
    print(seconds / len(values), numpy.abs(numpy.concatenate(results) - numpy.load(outputs)).max())


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    commands = parser.add_subparsers(dest="command", required=True)
    commands.add_parser("export").add_argument("folder", type=Path)
    layer = commands.add_parser("dense")
    layer.add_argument("inputs", type=int)
    layer.add_argument("folder", type=Path)
    runner = commands.add_parser("run")
    for name, kind in [("model", Path), ("inputs", Path), ("batch", int), ("outputs", Path)]:
        runner.add_argument(name, type=kind)
    options = parser.parse_args()
    if options.command == "export":
        export(options.folder)
    elif options.command == "dense":
        dense(options.inputs, options.folder)
    else:
        run(options.model, options.inputs, options.batch, options.outputs)


if __name__ == "__main__":
    main()
