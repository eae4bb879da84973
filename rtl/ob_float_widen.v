// Converts a single to a double, in 1 cycle.
module ob_float_widen (
    input wire clk, enable,
    input wire [31:0] a,
    output reg [63:0] result
);
    wire [10:0] exponent, zeros;
    wire [23:0] mantissa, normal;
    wire is_zero, is_infinite, is_nan;
    wire unused = normal[23];
    ob_float_unpack #(8, 23) parts (a[30:0], exponent, mantissa, is_zero, is_infinite, is_nan);
    ob_normalise #(24, 11) normalise (mantissa, normal, zeros);
    wire [10:0] field = is_zero ? 11'd0 : is_infinite || is_nan ? 11'h7ff : exponent - zeros + 11'd896;
    always @(posedge clk) if (enable) result <= {a[31], field, normal[22:0], 29'd0};
endmodule
