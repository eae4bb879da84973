// a * b, in 6 cycles.
module ob_float_multiply #(parameter E = 8, parameter M = 23) (
    input wire clk, enable,
    input wire [E+M:0] a, b,
    output wire [E+M:0] result
);
    localparam [E+2:0] BIAS = (1 << (E - 1)) - 1;
    wire [E+2:0] a_exponent, b_exponent;
    wire [M:0] a_mantissa, b_mantissa;
    wire a_is_zero, a_is_infinite, a_is_nan, b_is_zero, b_is_infinite, b_is_nan;
    ob_float_unpack #(E, M) a_parts (a[E+M-1:0], a_exponent, a_mantissa, a_is_zero, a_is_infinite, a_is_nan);
    ob_float_unpack #(E, M) b_parts (b[E+M-1:0], b_exponent, b_mantissa, b_is_zero, b_is_infinite, b_is_nan);
    wire is_infinite = a_is_infinite || b_is_infinite;
    reg [2:0] marks1, marks2;
    reg [E+2:0] exponent1, exponent2;
    reg [M:0] left1, right1;
    reg [2*M+1:0] product2;
    always @(posedge clk) if (enable) begin
        marks1 <= {a[E+M] ^ b[E+M], is_infinite, a_is_nan || b_is_nan || is_infinite && (a_is_zero || b_is_zero)};
        {left1, right1} <= {a_mantissa, b_mantissa};
        exponent1 <= a_exponent + b_exponent - BIAS + 1'b1;
        {marks2, exponent2} <= {marks1, exponent1};
        product2 <= left1 * right1;
    end
    ob_float_pack #(E, M, 2 * M + 2, E + 3) pack (clk, enable, marks2[2], marks2[1], marks2[0], exponent2, product2, result);
endmodule
