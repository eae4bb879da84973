// Sends characters of 5 to 8 BITS, with 1 or 2 STOPS. PARITY is 0 for none, 1 for odd and 2 for even.
module ob_uart_transmitter #(
    parameter CLOCK = 100000000, parameter BAUD = 3000000, parameter BITS = 8, parameter PARITY = 0, parameter STOPS = 1
) (
    input wire clk, reset,
    input wire [BITS-1:0] data,
    input wire valid,
    output wire ready, tx
);
    localparam [31:0] LAST = BITS + (PARITY != 0 ? 1 : 0) + STOPS;
    reg [BITS+1:0] bits = {(BITS+2){1'b1}};
    reg [3:0] left;
    wire tick;
    ob_baud #(CLOCK, BAUD) baud (.clk(clk), .restart(reset), .tick(tick));
    assign {ready, tx} = {tick && left == 0, bits[0]};
    always @(posedge clk) begin
        if (reset) {bits, left} <= {{(BITS+2){1'b1}}, 4'd0};
        else if (ready && valid) {bits, left} <= {PARITY == 0 || ^data != (PARITY == 1), data, 1'b0, LAST[3:0]};
        else if (tick && left != 0) {bits, left} <= {1'b1, bits[BITS+1:1], left - 1'b1};
    end
endmodule
