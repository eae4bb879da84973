"""Trains LeNet on MNIST, and writes the model and the first test digits beside this script."""

import argparse
import gzip
import struct
from pathlib import Path
from typing import Any

import torch
from torch import nn

HERE = Path(__file__).resolve().parent
SHIPPED_DIGITS = 500
BATCH = 128
MAX_SHIFT = 2


def read_idx(path: Path) -> Any:
    data = path.read_bytes()
    shape = struct.unpack_from(f">{data[3]}I", data, 4)
    return torch.frombuffer(bytearray(data[4 + 4 * len(shape) :]), dtype=torch.uint8).reshape(shape)


def write_idx(path: Path, array: Any) -> None:
    header = struct.pack(f">I{array.dim()}I", 0x800 + array.dim(), *array.shape)
    path.write_bytes(gzip.compress(header + array.numpy().tobytes(), mtime=0))


def lenet() -> Any:
    return nn.Sequential(
        *[nn.Conv2d(1, 6, 5, padding=2), nn.ReLU(), nn.MaxPool2d(2)],
        *[nn.Conv2d(6, 16, 5), nn.ReLU(), nn.MaxPool2d(2)],
        *[nn.Conv2d(16, 64, 5), nn.ReLU(), nn.Flatten()],
        nn.Linear(64, 10),
    )


def train(model: Any, images: Any, labels: Any, epochs: int) -> None:
    optimiser = torch.optim.AdamW(model.parameters(), weight_decay=0.02)
    steps = epochs * -(-len(images) // BATCH)
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimiser, 8e-3, total_steps=steps)
    for epoch in range(epochs):
        for chosen in torch.randperm(len(images)).split(BATCH):
            # Digits have a blank margin, so rolling them is shifting them.
            shift = torch.randint(-MAX_SHIFT, MAX_SHIFT + 1, (2,)).tolist()
            loss = nn.functional.cross_entropy(model(images[chosen].roll(shift, (2, 3))), labels[chosen])
            optimiser.zero_grad()
            loss.backward()
            optimiser.step()
            schedule.step()
        print(f"epoch {epoch + 1} of {epochs}", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("mnist", type=Path, help="the folder with MNIST's four files, unpacked")
    parser.add_argument("--epochs", type=int, default=6)
    options = parser.parse_args()
    torch.manual_seed(0)
    torch.set_num_threads(1)
    images, digits = (read_idx(options.mnist / f"{part}-images-idx3-ubyte") for part in ["train", "t10k"])
    labels, answers = (read_idx(options.mnist / f"{part}-labels-idx1-ubyte") for part in ["train", "t10k"])
    model = lenet()
    train(model, images[:, None] / 255, labels.long(), options.epochs)
    model = model.append(nn.Softmax(1)).eval()
    with torch.no_grad():
        correct = int((model(digits[:, None] / 255).argmax(1) == answers).sum())
    print(f"{correct} of {len(answers)} test digits are right")
    torch.onnx.export(
        model,
        (torch.zeros(1, 1, 28, 28),),
        HERE / "lenet.onnx",
        input_names=["digit"],
        output_names=["probabilities"],
        dynamic_axes={"digit": {0: "batch"}, "probabilities": {0: "batch"}},
        opset_version=17,
        dynamo=False,
    )
    write_idx(HERE / "digits.idx.gz", digits[:SHIPPED_DIGITS])
    write_idx(HERE / "labels.idx.gz", answers[:SHIPPED_DIGITS])


if __name__ == "__main__":
    main()
