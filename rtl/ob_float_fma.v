// a * b + c with one rounding, in 8 cycles. The sum's bits are, from the top: a carry, the addend before it is shifted,
// two zeros, the product, and three more for rounding.
module ob_float_fma #(parameter E = 8, parameter M = 23) (
    input wire clk, enable,
    input wire [E+M:0] a, b, c,
    output wire [E+M:0] result
);
    localparam W = 3 * M + 9;
    localparam [31:0] LEAD = M + 4;
    localparam [E+2:0] BIAS = (1 << (E - 1)) - 1;
    wire [E+2:0] a_exponent, b_exponent, c_exponent;
    wire [M:0] a_mantissa, b_mantissa, c_mantissa;
    wire a_is_zero, a_is_infinite, a_is_nan, b_is_zero, b_is_infinite, b_is_nan, c_is_zero, c_is_infinite, c_is_nan;
    ob_float_unpack #(E, M) a_parts (a[E+M-1:0], a_exponent, a_mantissa, a_is_zero, a_is_infinite, a_is_nan);
    ob_float_unpack #(E, M) b_parts (b[E+M-1:0], b_exponent, b_mantissa, b_is_zero, b_is_infinite, b_is_nan);
    ob_float_unpack #(E, M) c_parts (c[E+M-1:0], c_exponent, c_mantissa, c_is_zero, c_is_infinite, c_is_nan);
    wire unused = c_is_zero;
    wire product_sign = a[E+M] ^ b[E+M], subtracts = product_sign ^ c[E+M];
    wire product_is_zero = a_is_zero || b_is_zero, product_is_infinite = a_is_infinite || b_is_infinite;
    wire is_nan = a_is_nan || b_is_nan || c_is_nan || product_is_infinite && (product_is_zero || c_is_infinite && subtracts);
    wire [E+2:0] distance = a_exponent + b_exponent - BIAS - c_exponent + LEAD[E+2:0];

    // The marks are the sign, and whether the result is infinite or NaN.
    reg [2:0] marks1, marks2, marks3, marks4;
    reg subtracts1, subtracts2, subtracts3;
    reg [E+2:0] distance1, exponent1, exponent2, exponent3, exponent4;
    reg [M:0] left1, right1, addend1;
    reg [2*M+1:0] product2;
    reg [W-1:0] addend2, magnitude4;
    reg [W:0] sum3;
    wire [W-1:0] aligned;
    wire [W:0] product = {{(M+5){1'b0}}, product2, 3'd0};
    ob_shift_sticky #(W, E + 3) align ({1'b0, addend1, {(2*M+7){1'b0}}}, distance1, aligned);
    always @(posedge clk) if (enable) begin
        marks1 <= {c_is_infinite ? c[E+M] : product_sign, product_is_infinite || c_is_infinite, is_nan};
        {subtracts1, left1, right1, addend1, exponent1} <= {subtracts, a_mantissa, b_mantissa, c_mantissa, c_exponent};
        distance1 <= distance[E+2] || product_is_zero ? 0 : distance;
        {marks2, subtracts2, addend2} <= {marks1, subtracts1, aligned};
        product2 <= left1 * right1;
        exponent2 <= exponent1 + distance1 + 1'b1;
        {marks3, subtracts3, exponent3} <= {marks2, subtracts2, exponent2};
        sum3 <= product + ({1'b0, addend2} ^ {(W+1){subtracts2}}) + {{W{1'b0}}, subtracts2};
        marks4 <= {marks3[1] ? marks3[2] : marks3[2] != sum3[W] && !(subtracts3 && sum3 == 0), marks3[1:0]};
        exponent4 <= exponent3;
        magnitude4 <= (sum3[W-1:0] ^ {W{sum3[W]}}) + {{(W-1){1'b0}}, sum3[W]};
    end
    ob_float_pack #(E, M, W, E + 3) pack (clk, enable, marks4[2], marks4[1], marks4[0], exponent4, magnitude4, result);
endmodule
