// Rounds to zero, in 2 cycles. NaN and overflow give the least integer, or with SATURATES zero and the nearest limit.
module ob_float_to_int #(parameter E = 8, parameter M = 23, parameter W = 32, parameter SATURATES = 0) (
    input wire clk, enable,
    input wire [E+M:0] a,
    output reg [W-1:0] result
);
    localparam [31:0] HIGHEST = (1 << (E - 1)) + W - 3;
    wire [E:0] distance = HIGHEST[E:0] - {1'b0, a[M+:E]};
    wire [M+W-1:0] shifted = {1'b1, a[M-1:0], {(W-1){1'b0}}} >> distance[E-1:0];
    wire unused = &{1'b0, shifted[M:0]};
    reg [W-1:0] magnitude1;
    reg sign1, overflows1, is_nan1;
    always @(posedge clk) if (enable) begin
        {sign1, overflows1, is_nan1} <= {a[E+M], distance[E], &a[M+:E] && a[M-1:0] != 0};
        magnitude1 <= {1'b0, shifted[M+W-1:M+1]};
        if (!overflows1) result <= (magnitude1 ^ {W{sign1}}) + {{(W-1){1'b0}}, sign1};
        else if (SATURATES != 0 && is_nan1) result <= 0;
        else result <= SATURATES != 0 && !sign1 ? {1'b0, {(W-1){1'b1}}} : {1'b1, {(W-1){1'b0}}};
    end
endmodule
