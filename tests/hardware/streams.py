"""Drives a design with cocotbext-axi, an independent implementation of AXI4-Stream and AXI4-Lite.

Run it in a folder that `outboard synth` has written for the kernel of `synth.rs`.
"""

import random
import sys
from pathlib import Path

import cocotb
from cocotb.clock import Clock
from cocotb.triggers import ClockCycles
from cocotb_tools.check_results import get_results
from cocotb_tools.runner import get_runner
from cocotbext.axi import AxiLiteBus, AxiLiteMaster, AxiStreamBus, AxiStreamSink, AxiStreamSource

ROWS, COLUMNS, GAIN = 5, 70, 0x10


def pauses():
    while True:
        yield random.random() < 0.4


@cocotb.test(timeout_time=1, timeout_unit="ms")
async def frames_pass_under_back_pressure(dut):
    Clock(dut.clk, 10, unit="ns").start()
    dut.reset.value = 1
    await ClockCycles(dut.clk, 3)
    host = AxiLiteMaster(AxiLiteBus.from_prefix(dut, "s_axi"), dut.clk, dut.reset)
    source = AxiStreamSource(AxiStreamBus.from_prefix(dut, "a_in"), dut.clk, dut.reset)
    sink = AxiStreamSink(AxiStreamBus.from_prefix(dut, "b_out"), dut.clk, dut.reset)
    write, read = host.write_if, host.read_if
    for part in [source, sink, write.aw_channel, write.w_channel, write.b_channel, read.ar_channel, read.r_channel]:
        part.set_pause_generator(pauses())
    await ClockCycles(dut.clk, 3)
    dut.reset.value = 0
    assert await host.read_dword(0) == 0
    assert f"{await host.read_dword(4):#010x}" in Path("../registers.md").read_text()
    for gain in [3, 200]:
        image = random.randbytes(ROWS * COLUMNS)
        await source.send(image)
        await host.write_dword(GAIN, gain)
        await host.write_dword(0, 1)
        assert await host.read_dword(0) == 1
        expected = bytes((above * gain + own) % 256 for above, own in zip(image, image[COLUMNS:], strict=False))
        assert (await sink.recv()).tdata == expected
        assert await host.read_dword(0) == 2


if __name__ == "__main__":
    runner = get_runner("icarus")
    runner.build(sources=list(Path("rtl").glob("*.v")), hdl_toplevel="rows_core", timescale=("1ns", "1ps"))
    # The runner's own status is 0 even if a test fails.
    sys.exit(get_results(runner.test(hdl_toplevel="rows_core", test_module="streams", seed=1)) != (1, 0))
