// Makes a float of a magnitude of W >= M + 3 bits, whose lowest may be sticky. `exponent` is signed, and is the biased
// exponent of the top bit. It takes 4 cycles.
module ob_float_pack #(parameter E = 8, parameter M = 23, parameter W = 26, parameter X = 11) (
    input wire clk, enable, sign, is_infinite, is_nan,
    input wire [X-1:0] exponent,
    input wire [W-1:0] magnitude,
    output reg [E+M:0] result
);
    wire [W-1:0] normal;
    wire [X-1:0] zeros;
    wire [M+2:0] shifted;
    wire [E+M-1:0] finished;
    reg [2:0] marks1, marks2, marks3;
    reg [X-1:0] exponent1, zeros1, exponent2, deficit2;
    reg [M+2:0] kept1, kept2;
    reg [E+M+1:0] unrounded3;
    wire is_small = !deficit2[X-1];
    wire overflows = kept2[M+2] && !exponent2[X-1] && (exponent2[X-2:E] != 0 || &exponent2[E-1:0]);
    ob_normalise #(W, X) normalise (.a(magnitude), .result(normal), .count(zeros));
    ob_shift_sticky #(M + 3, X) denormalise (.a(kept2), .count(is_small ? deficit2 : {X{1'b0}}), .result(shifted));
    ob_float_finish #(E, M) finish (
        .a(unrounded3[E+M+1:2]), .guard(unrounded3[1]), .sticky(unrounded3[0]), .is_infinite(marks3[1]),
        .is_nan(marks3[0]), .result(finished));
    always @(posedge clk) if (enable) begin
        {marks1, exponent1, zeros1} <= {sign, is_infinite, is_nan, exponent, zeros};
        kept1 <= {normal[W-1-:M+2], normal[W-M-3:0] != 0};
        {marks2, kept2} <= {marks1, kept1};
        exponent2 <= exponent1 - zeros1;
        deficit2 <= zeros1 - exponent1 + 1'b1;
        marks3 <= marks2 | {1'b0, overflows, 1'b0};
        unrounded3 <= {shifted[M+2] ? exponent2[E-1:0] : {E{1'b0}}, shifted[M+1:0]};
        result <= {marks3[2], finished};
    end
endmodule
