// Rounds a magnitude to nearest even, or gives infinity or NaN in its place.
module ob_float_finish #(parameter E = 8, parameter M = 23) (
    input wire [E+M-1:0] a,
    input wire guard, sticky, is_infinite, is_nan,
    output wire [E+M-1:0] result
);
    wire [E+M-1:0] rounded = a + {{(E+M-1){1'b0}}, guard && (sticky || a[0])};
    assign result = is_infinite || is_nan ? {{E{1'b1}}, is_nan, {(M-1){1'b0}}} : rounded;
endmodule
