// Sends characters of every form from a transmitter to a receiver whose clock is 2% off, and checks the line between
// them. A second receiver expects the other parity, and must refuse each.
module uart_pair #(parameter BAUD = 2400, parameter BITS = 8, parameter PARITY = 0, parameter STOPS = 1, parameter PERCENT = 100) (
    input wire clk, reset,
    output wire is_done
);
    localparam CLOCK = 33 * BAUD + BAUD / 3, LENGTH = 1 + BITS + (PARITY != 0) + STOPS;
    reg [BITS-1:0] sent = 0, expected = 0;
    integer count = 0, cycles = 0, refused = 0;
    wire [BITS-1:0] received;
    wire line, ready, valid, error, other_valid, other_error;
    ob_uart_transmitter #(CLOCK, BAUD, BITS, PARITY, STOPS) transmitter (clk, reset, sent, 1'b1, ready, line);
    ob_uart_receiver #(CLOCK / 100 * PERCENT, BAUD, BITS, PARITY) receiver (clk, reset, line, received, valid, error);
    ob_uart_receiver #(CLOCK, BAUD, BITS, 3 - PARITY) other (clk, reset, line, , other_valid, other_error);
    assign is_done = count >= 8;
    always @(posedge clk) if (!reset && !is_done) begin
        cycles <= cycles + 1;
        refused <= refused + other_error;
        if (ready) sent <= sent + 8'd91;
        if (error || PARITY != 0 && other_valid || valid && received != expected) $fatal(1, "%m: character %0d", count);
        if (valid) count <= count + 1;
        if (valid) expected <= expected + 8'd91;
        // The eighth character's stop bit tells how long characters are.
        if (valid && count == 7 && (3 * cycles + 50) / 100 != 8 * LENGTH - STOPS + 1) $fatal(1, "%m: %0d cycles", cycles);
        if (valid && count == 7 && PARITY != 0 && refused < 7) $fatal(1, "%m: parity");
    end
endmodule

module uart_test;
    reg clk = 0, reset = 1;
    wire [23:0] done;
    genvar at;
    for (at = 0; at < 24; at = at + 1) begin : form
        uart_pair #(at % 5 ? 3000000 : 2400, 5 + at % 4, at / 4 % 3, 1 + at / 12, at % 3 ? 102 : 98) pair (clk, reset, done[at]);
    end
    always #1 clk = !clk;
    initial begin
        #10 reset = 0;
        #8000 if (done !== 24'hffffff) $fatal(1, "some characters never came");
        $display("PASS");
        $finish;
    end
endmodule
