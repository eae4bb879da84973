// Drives a design as a processor and its DMA engines would. INPUTS and OUTPUTS list the streams.
//
// A request on standard input is 64-bit words: the cycle limit, a seed for stalls or zero, a count, and that many
// writes, each a word's number above its value. Each input's bytes follow. The reply is an Outcome, the cycles from
// start to done, and each output's bytes.
#include <cstdio>
#include <cstring>
#include <unistd.h>
#include <vector>
#include "Vdesign.h"

namespace harness {

enum Outcome : uint64_t { DONE, HUNG, BROKEN };

struct Stream {
    void *data;
    CData &valid, &ready, *last;
    size_t beat;
    std::vector<unsigned char> bytes;
    size_t at = 0;
    // The beat was offered and not taken, so it must stay.
    bool is_waiting = false;
};

uint64_t seed;

bool stalls() {
    seed ^= seed << 13, seed ^= seed >> 7, seed ^= seed << 17;
    return seed % 3 == 1;
}

void take(void *into, size_t bytes) {
    if (fread(into, 1, bytes, stdin) != bytes) _exit(0);
}

void settle(Vdesign &top) { top.clk = 0, top.eval(); }
void rise(Vdesign &top) { top.clk = 1, top.eval(); }

// Ends at the edge on which the design takes the word.
void write_word(Vdesign &top, uint32_t word, uint32_t value) {
    top.s_axi_awaddr = 4 * word, top.s_axi_wdata = value, top.s_axi_bready = 1;
    for (bool is_taken = false; !is_taken; rise(top)) {
        top.s_axi_awvalid |= !stalls(), top.s_axi_wvalid |= !stalls();
        settle(top);
        is_taken = top.s_axi_awready && top.s_axi_wready;
    }
    top.s_axi_awvalid = top.s_axi_wvalid = 0;
}

Outcome run(Vdesign &top, std::vector<Stream> &inputs, std::vector<Stream> &outputs, uint64_t limit, uint64_t &cycles) {
    for (write_word(top, 0, 1); !top.done; rise(top)) {
        if (++cycles > limit) return HUNG;
        for (Stream &in : inputs) {
            in.valid = in.is_waiting || (in.at < in.bytes.size() && !stalls());
            in.valid ? memcpy(in.data, &in.bytes[in.at], in.beat) : memset(in.data, 0xa5, in.beat);
        }
        for (Stream &out : outputs) out.ready = !stalls();
        settle(top);
        for (Stream &in : inputs) {
            in.is_waiting = in.valid && !in.ready;
            in.at += in.valid && in.ready ? in.beat : 0;
        }
        for (Stream &out : outputs) {
            if (out.is_waiting && (!out.valid || memcmp(&out.bytes[out.at], out.data, out.beat))) return BROKEN;
            if (!out.valid) continue;
            if (out.at == out.bytes.size() || *out.last != (out.at + out.beat == out.bytes.size())) return BROKEN;
            memcpy(&out.bytes[out.at], out.data, out.beat);
            out.is_waiting = !out.ready;
            out.at += out.ready ? out.beat : 0;
        }
    }
    for (auto *streams : {&inputs, &outputs})
        for (Stream &stream : *streams) {
            if (stream.at != stream.bytes.size()) return BROKEN;
            stream.at = 0;
        }
    for (Stream &in : inputs) in.valid = 0;
    return DONE;
}

}  // namespace harness

int main() {
    using namespace harness;
    // What the Verilog prints must not get into the reply.
    FILE *reply = fdopen(dup(1), "w");
    dup2(2, 1);
    // Registers start as noise, so nothing can rely on zeros.
    Verilated::randReset(2), Verilated::randSeed(1);
    Vdesign top;
#define INPUT(name, beat, size) {&top.name##_tdata, top.name##_tvalid, top.name##_tready, nullptr, beat, std::vector<unsigned char>(size)},
#define OUTPUT(name, beat, size) {&top.name##_tdata, top.name##_tvalid, top.name##_tready, &top.name##_tlast, beat, std::vector<unsigned char>(size)},
    std::vector<Stream> inputs{INPUTS(INPUT)}, outputs{OUTPUTS(OUTPUT)};
    for (Stream &in : inputs) in.valid = 0;
    top.s_axi_awvalid = top.s_axi_wvalid = top.s_axi_arvalid = 0;
    for (int reset : {1, 1, 0}) top.reset = reset, settle(top), rise(top);
    for (uint64_t head[3];;) {
        take(head, sizeof head);
        seed = head[1];
        for (uint64_t count = head[2], word; count > 0; count--) take(&word, sizeof word), write_word(top, word >> 32, word);
        for (Stream &in : inputs) take(in.bytes.data(), in.bytes.size());
        uint64_t answer[2] = {};
        answer[0] = run(top, inputs, outputs, head[0], answer[1]);
        fwrite(answer, 1, sizeof answer, reply);
        for (Stream &out : outputs) fwrite(out.bytes.data(), 1, out.bytes.size(), reply);
        fflush(reply);
    }
}
