// The square root of a, one bit at a time, in M + 4 cycles.
module ob_float_sqrt #(parameter E = 8, parameter M = 23) (
    input wire clk, enable,
    input wire [E+M:0] a,
    output reg [E+M:0] result
);
    localparam N = M + 2;
    localparam [E+2:0] BIAS = (1 << (E - 1)) - 1;
    wire [E+2:0] a_exponent;
    wire [M:0] a_mantissa;
    wire a_is_zero, a_is_infinite, a_is_nan;
    ob_float_unpack #(E, M) a_parts (a[E+M-1:0], a_exponent, a_mantissa, a_is_zero, a_is_infinite, a_is_nan);
    wire [M:0] normal;
    wire [E+2:0] zeros;
    ob_normalise #(M + 1, E + 3) normalise (a_mantissa, normal, zeros);
    wire [E+2:0] doubled = a_exponent - zeros + BIAS;
    genvar at;
    generate
        for (at = 0; at <= N; at = at + 1) begin : stage
            wire [N+1:0] rest;
            wire [N-1:0] bits, root;
            wire [3*N+1:0] next;
            if (at == 0) begin : first
                assign next = {{(N+2){1'b0}}, doubled[0] ? {normal, 1'b0} : {1'b0, normal}, {N{1'b0}}};
            end else begin : later
                wire [N+1:0] widened = {stage[at-1].rest[N-1:0], stage[at-1].bits[N-1-:2]};
                wire [N+2:0] less = {1'b0, widened} - {1'b0, stage[at-1].root, 2'b01};
                wire unused = &{1'b0, stage[at-1].rest[N+1:N]};
                assign next = {less[N+2] ? widened : less[N+1:0], stage[at-1].bits[N-3:0], 2'd0,
                               stage[at-1].root[N-2:0], !less[N+2]};
            end
            ob_delay #(3 * N + 2, 1) cut (.clk(clk), .enable(enable), .a(next), .result({rest, bits, root}));
        end
    endgenerate
    wire sign, is_infinite, is_nan;
    wire [E-1:0] field;
    wire [E+M-1:0] finished;
    wire unused_ends = &{1'b0, doubled[E+2:E+1], stage[N].bits, stage[N].root[N-1]};
    ob_delay #(E + 3, N + 1) beside (
        .clk(clk), .enable(enable), .result({sign, is_infinite, is_nan, field}),
        .a({a[E+M], a_is_infinite, a_is_nan || a[E+M] && !a_is_zero, a_is_zero ? {E{1'b0}} : doubled[E:1]}));
    ob_float_finish #(E, M) finish (
        {field, stage[N].root[M:1]}, stage[N].root[0], stage[N].rest != 0, is_infinite, is_nan, finished);
    always @(posedge clk) if (enable) result <= {sign, finished};
endmodule
