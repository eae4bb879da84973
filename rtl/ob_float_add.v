// a + b, in 5 cycles. The SHORT form is for running sums: it has 2 registers, and none at its output.
module ob_float_add #(parameter E = 8, parameter M = 23, parameter SHORT = 0) (
    input wire clk, enable,
    input wire [E+M:0] a, b,
    output wire [E+M:0] result
);
    localparam LONG = SHORT == 0 ? 1 : 0;

    // Order the operands by magnitude.
    wire swaps = a[E+M-1:0] < b[E+M-1:0];
    wire [E+M-1:0] major1, minor1;
    wire sign1, subtracts1;
    ob_cut #(2 * (E + M) + 2, LONG) cut1 (
        .clk(clk), .enable(enable), .result({sign1, major1, minor1, subtracts1}),
        .a({swaps ? {b, a[E+M-1:0]} : {a, b[E+M-1:0]}, a[E+M] ^ b[E+M]}));

    // Align the minor one.
    wire [E+2:0] major_exponent, minor_exponent;
    wire [M:0] major_mantissa, minor_mantissa, mantissa2;
    wire [M+3:0] aligned, aligned2;
    wire [E-1:0] exponent2;
    wire major_is_infinite, major_is_nan, minor_is_infinite, sign2, subtracts2, is_infinite2, is_nan2;
    wire [2:0] unused;
    ob_float_unpack #(E, M) major (major1, major_exponent, major_mantissa, unused[0], major_is_infinite, major_is_nan);
    ob_float_unpack #(E, M) minor (minor1, minor_exponent, minor_mantissa, unused[1], minor_is_infinite, unused[2]);
    ob_shift_sticky #(M + 4, E + 3) align ({minor_mantissa, 3'd0}, major_exponent - minor_exponent, aligned);
    ob_cut #(2 * M + E + 9) cut2 (
        .clk(clk), .enable(enable), .result({sign2, subtracts2, is_infinite2, is_nan2, exponent2, mantissa2, aligned2}),
        .a({sign1, subtracts1, major_is_infinite, major_is_nan || minor_is_infinite && subtracts1,
            major_exponent[E-1:0], major_mantissa, aligned}));

    wire [M+4:0] sum = {1'b0, mantissa2, 3'd0} + ({1'b0, aligned2} ^ {(M+5){subtracts2}}) + {{(M+4){1'b0}}, subtracts2};
    wire [M+4:0] sum3;
    wire [E-1:0] exponent3;
    wire sign3, subtracts3, is_infinite3, is_nan3;
    ob_cut #(M + E + 9, LONG) cut3 (
        .clk(clk), .enable(enable), .result({sign3, subtracts3, is_infinite3, is_nan3, exponent3, sum3}),
        .a({sign2, subtracts2, is_infinite2, is_nan2, exponent2, sum}));

    // Normalise, as far as the exponent allows.
    localparam C = $clog2(M + 5);
    wire [M+4:0] unused_normal, sum4;
    wire [E-1:0] zeros, exponent4;
    wire [C-1:0] shift4;
    wire sign4, is_infinite4, is_nan4;
    ob_normalise #(M + 5, E) measure (.a(sum3), .result(unused_normal), .count(zeros));
    ob_cut #(M + E + C + 8) cut4 (
        .clk(clk), .enable(enable), .result({sign4, is_infinite4, is_nan4, exponent4, sum4, shift4}),
        .a({sign3 && !(subtracts3 && sum3 == 0), is_infinite3 || sum3[M+4] && &exponent3[E-1:1], is_nan3, exponent3, sum3,
            zeros < exponent3 ? zeros[C-1:0] : exponent3[C-1:0]}));

    wire [M+4:0] normal = sum4 << shift4;
    wire [E-1:0] field = normal[M+4] ? exponent4 - {{(E-C){1'b0}}, shift4} + 1'b1 : {E{1'b0}};
    wire [E+M-1:0] finished;
    ob_float_finish #(E, M) finish ({field, normal[M+3:4]}, normal[3], normal[2:0] != 0, is_infinite4, is_nan4, finished);
    ob_cut #(E + M + 1, LONG) cut5 (.clk(clk), .enable(enable), .a({sign4, finished}), .result(result));
endmodule
