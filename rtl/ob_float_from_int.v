// Converts a signed integer of W >= 2 bits. It takes 3 cycles if W <= M, where nothing is rounded, and otherwise 5.
module ob_float_from_int #(parameter E = 8, parameter M = 23, parameter W = 32) (
    input wire clk, enable,
    input wire [W-1:0] a,
    output wire [E+M:0] result
);
    localparam [31:0] TOP = (1 << (E - 1)) + W - 2;
    reg sign1;
    reg [W-1:0] magnitude1;
    always @(posedge clk) if (enable) begin
        sign1 <= a[W-1];
        magnitude1 <= (a ^ {W{a[W-1]}}) + {{(W-1){1'b0}}, a[W-1]};
    end
    generate
        if (W <= M) begin : exact
            wire [W-1:0] normal;
            wire [E-1:0] zeros;
            reg [W-1:0] normal2;
            reg [E-1:0] zeros2;
            reg [E+W-1:0] packed3;
            reg sign2;
            ob_normalise #(W, E) normalise (magnitude1, normal, zeros);
            always @(posedge clk) if (enable) begin
                {sign2, normal2, zeros2} <= {sign1, normal, zeros};
                packed3 <= {sign2, normal2[W-1] ? TOP[E-1:0] - zeros2 : {E{1'b0}}, normal2[W-2:0]};
            end
            assign result = {packed3, {(M-W+1){1'b0}}};
        end else begin : rounded
            ob_float_pack #(E, M, W + 2, E + 3) pack (clk, enable, sign1, 1'b0, 1'b0, TOP[E+2:0], {magnitude1, 2'd0}, result);
        end
    endgenerate
endmodule
