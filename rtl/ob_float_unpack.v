// The parts of an IEEE 754 number with E bits of exponent and M of fraction. Subnormals have the exponent 1.
module ob_float_unpack #(parameter E = 8, parameter M = 23) (
    input wire [E+M-1:0] a,
    output wire [E+2:0] exponent,
    output wire [M:0] mantissa,
    output wire is_zero, is_infinite, is_nan
);
    wire [E-1:0] field = a[M+:E];
    assign exponent = {3'd0, field[E-1:1], field[0] || field == 0};
    assign mantissa = {field != 0, a[M-1:0]};
    assign is_zero = a == 0;
    assign is_infinite = &field && a[M-1:0] == 0;
    assign is_nan = &field && a[M-1:0] != 0;
endmodule
