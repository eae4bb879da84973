// Rounds to a whole number, in 2 cycles. MODE 0 is to nearest even, 1 down, 2 up and 3 to zero.
module ob_float_whole #(parameter E = 8, parameter M = 23, parameter MODE = 0) (
    input wire clk, enable,
    input wire [E+M:0] a,
    output reg [E+M:0] result
);
    localparam [E-1:0] BIAS = (1 << (E - 1)) - 1;
    wire [E+M-1:0] magnitude = a[E+M-1:0];
    wire is_small = a[M+:E] < BIAS;
    wire [E+M-1:0] fraction = {{E{is_small}}, is_small ? {M{1'b1}} : {M{1'b1}} >> (a[M+:E] - BIAS)};
    wire is_odd = (magnitude & ~fraction & (fraction << 1)) != 0;
    wire has_half = (magnitude & fraction & ~(fraction >> 1)) != 0, has_more = (magnitude & (fraction >> 1)) != 0;
    wire grows = MODE != 0 ? (magnitude & fraction) != 0 && MODE == (a[E+M] ? 1 : 2)
               : is_small ? magnitude > {BIAS - 1'b1, {M{1'b0}}} : has_half && (has_more || is_odd);
    reg [E+M:0] floor1;
    reg grows1;
    always @(posedge clk) if (enable) begin
        // With every bit of the fraction set, adding one carries into the whole part.
        floor1 <= {a[E+M], !grows ? magnitude & ~fraction : is_small ? {BIAS - 1'b1, {M{1'b1}}} : magnitude | fraction};
        grows1 <= grows;
        result <= floor1 + {{(E+M){1'b0}}, grows1};
    end
endmodule
