// a / b, in M + 8 cycles.
module ob_float_divide #(parameter E = 8, parameter M = 23) (
    input wire clk, enable,
    input wire [E+M:0] a, b,
    output wire [E+M:0] result
);
    localparam N = M + 3;
    localparam [E+2:0] BIAS = (1 << (E - 1)) - 1;
    wire [E+2:0] a_exponent, b_exponent;
    wire [M:0] a_mantissa, b_mantissa;
    wire a_is_zero, a_is_infinite, a_is_nan, b_is_zero, b_is_infinite, b_is_nan;
    ob_float_unpack #(E, M) a_parts (a[E+M-1:0], a_exponent, a_mantissa, a_is_zero, a_is_infinite, a_is_nan);
    ob_float_unpack #(E, M) b_parts (b[E+M-1:0], b_exponent, b_mantissa, b_is_zero, b_is_infinite, b_is_nan);
    wire [M:0] a_normal, b_normal, remainder;
    wire [E+2:0] a_zeros, b_zeros, exponent;
    wire [N-1:0] quotient;
    wire sign, is_infinite, is_nan, is_zero;
    reg [M:0] dividend1, divisor1;
    ob_normalise #(M + 1, E + 3) a_normalise (a_mantissa, a_normal, a_zeros);
    ob_normalise #(M + 1, E + 3) b_normalise (b_mantissa, b_normal, b_zeros);
    always @(posedge clk) if (enable) {dividend1, divisor1} <= {a_normal, b_normal};
    ob_divide #(M + 1, N) divide (
        .clk(clk), .enable(enable), .high(dividend1 >> 1), .a({dividend1[0], {(N-1){1'b0}}}), .b(divisor1),
        .result(quotient), .remainder(remainder));
    ob_delay #(E + 7, N + 1) beside (
        .clk(clk), .enable(enable), .result({sign, is_infinite, is_nan, is_zero, exponent}),
        .a({a[E+M] ^ b[E+M], a_is_infinite || b_is_zero,
            a_is_nan || b_is_nan || a_is_zero && b_is_zero || a_is_infinite && b_is_infinite, b_is_infinite,
            a_exponent - a_zeros - b_exponent + b_zeros + BIAS}));
    ob_float_pack #(E, M, N + 1, E + 3) pack (
        clk, enable, sign, is_infinite, is_nan, exponent, is_zero ? {(N+1){1'b0}} : {quotient, remainder != 0}, result);
endmodule
