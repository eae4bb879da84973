// Receives characters of 5 to 8 BITS. PARITY is 0 for none, 1 for odd and 2 for even. Each bit is sampled in its middle,
// timed from the start bit, so the other side's clock may be a few percent off.
module ob_uart_receiver #(parameter CLOCK = 100000000, parameter BAUD = 3000000, parameter BITS = 8, parameter PARITY = 0) (
    input wire clk, reset, rx,
    output reg [BITS-1:0] data,
    // For one cycle: a character has come, or one with a wrong parity or stop bit.
    output reg valid, error
);
    localparam [31:0] STOP = BITS + (PARITY != 0 ? 2 : 1);
    reg [2:0] line = 3'b111;
    reg [3:0] at;
    reg is_busy, parity;
    wire tick;
    wire level = line[1];
    wire is_good = level && (PARITY == 0 || parity == (PARITY == 1));
    ob_baud #(CLOCK, BAUD) baud (.clk(clk), .restart(!is_busy), .tick(tick));
    always @(posedge clk) begin
        line <= {line[1:0], rx};
        {valid, error} <= 2'b00;
        if (!is_busy) begin
            {is_busy, at, parity} <= {line[2] && !level, 4'd0, 1'b0};
        end else if (tick) begin
            {at, parity} <= {at + 1'b1, parity ^ level};
            if (at <= BITS) data <= {level, data[BITS-1:1]};
            if (at == STOP[3:0]) {valid, error} <= {is_good, !is_good};
            // A start bit that is gone by its middle was noise.
            if (at == STOP[3:0] || at == 0 && level) is_busy <= 1'b0;
        end
        if (reset) {is_busy, valid, error} <= 3'b000;
    end
endmodule
