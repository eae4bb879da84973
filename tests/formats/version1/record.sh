#!/bin/bash
# This is how the recorded files were made, with release 40a5860 as `outboard`, in a folder that held the others.
# It is kept as their description. Running it with a later release would defeat their purpose.
set -euo pipefail
export OUTBOARD_CACHE_DIR=$PWD/scratch/cache XDG_CONFIG_HOME=$PWD/scratch/config OUTBOARD_PATIENT=1
lenet=${1:?give the folder examples/lenet of the release}
mkdir -p scratch
g++ -O2 -s -o sample sample.cpp -I/usr/include/opencv4 -Wl,--as-needed -lopencv_core -lopencv_imgproc -lopencv_videoio

outboard run --report run.json -- ./sample loops
outboard trace --report trace.json -o loops.flow -- ./sample loops
python3 -c 'import tomllib; print(tomllib.load(open("loops.flow", "rb"))["loops"][0]["lifted"], end="")' >lifted.kernel

outboard serve --listen 127.0.0.1:7441 --credential test_only.credential &
sleep 2
outboard run --server 127.0.0.1:7441 --credential test_only.credential --engine remote --report server.json -- ./sample loops
kill $!

outboard trace --data -o images.flow -- ./sample images
sed '/cv::threshold/a kernel = "own.kernel"' images.flow >own_kernel.flow
outboard run --flow own_kernel.flow -- ./sample images >own_kernel.out
sed '0,/^run = "auto"/s//run = "fpga"\nverilog = { file = "grey.v", latency = 2 }/' images.flow >own_verilog.flow
outboard run --catalogue catalogue.toml --report calls.json -- ./sample library

./sample record
outboard trace -o video.flow -- ./sample video
sed '/cv::cvtColor/,/^run/s/^run = "auto"/run = "fpga"\nstage = 2/' video.flow >scratch/hardware.flow
outboard run --flow scratch/hardware.flow --report pipeline.json -- ./sample video

outboard synth images.flow --board dma_board.toml --slowdown 1000 --plan -o scratch/plan
cp scratch/plan/planned.flow .
outboard synth invert.kernel --size h=8,w=16 --board serial_board.toml -o scratch/invert
cp scratch/invert/resources.json .

outboard infer "$lenet/lenet.onnx" "$lenet/digits.idx.gz" --labels "$lenet/labels.idx.gz" --precision fix16 \
    --place Gemm=fpga --device device.toml --threads 2 --report network.json >/dev/null
rm -r scratch input.avi
