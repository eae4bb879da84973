// Ticks BAUD times for each CLOCK cycles. It adds up a fraction, so the rate need not divide the clock.
// After `restart`, the first tick comes in half a period.
module ob_baud #(parameter CLOCK = 100000000, parameter BAUD = 3000000) (
    input wire clk, restart,
    output reg tick
);
    localparam [63:0] STEP = (64'h1000000 * BAUD + 64'd1 * CLOCK / 2) / (64'd1 * CLOCK);
    reg [23:0] phase = 0;
    always @(posedge clk) {tick, phase} <= restart ? 25'h800000 + STEP[24:0] : {1'b0, phase} + STEP[24:0];
endmodule
