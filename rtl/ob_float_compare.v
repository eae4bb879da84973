// Whether a < b (with BELOW) or a == b (with SAME). It is false for NaN, and has no register.
module ob_float_compare #(parameter E = 8, parameter M = 23, parameter BELOW = 1, parameter SAME = 0) (
    input wire [E+M:0] a, b,
    output wire result
);
    wire [E+M-1:0] left = a[E+M-1:0], right = b[E+M-1:0];
    wire has_nan = &left[M+:E] && left[M-1:0] != 0 || &right[M+:E] && right[M-1:0] != 0;
    wire is_same = a == b || left == 0 && right == 0;
    wire is_before = a[E+M] != b[E+M] ? a[E+M] : (left < right) != a[E+M];
    assign result = !has_nan && (is_same ? SAME != 0 : is_before && BELOW != 0);
endmodule
