// Converts a double to a single, in 2 cycles.
module ob_float_narrow (
    input wire clk, enable,
    input wire [63:0] a,
    output reg [31:0] result
);
    wire [10:0] field = a[62:52];
    wire [25:0] shifted;
    wire [30:0] finished;
    reg [32:0] unrounded1;
    reg sign1, is_infinite1, is_nan1;
    ob_shift_sticky #(26, 11) denormalise ({1'b1, a[51:28], a[27:0] != 0}, field < 897 ? 11'd897 - field : 11'd0, shifted);
    ob_float_finish #(8, 23) finish (unrounded1[32:2], unrounded1[1], unrounded1[0], is_infinite1, is_nan1, finished);
    always @(posedge clk) if (enable) begin
        {sign1, is_infinite1, is_nan1} <= {a[63], field > 1150, &field && a[51:0] != 0};
        unrounded1 <= {shifted[25] ? field[7:0] - 8'd128 : 8'd0, shifted[24:0]};
        result <= {sign1, finished};
    end
endmodule
