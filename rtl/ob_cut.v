// A pipeline register, or a plain wire if it is not kept.
module ob_cut #(parameter W = 1, parameter KEPT = 1) (
    input wire clk, enable,
    input wire [W-1:0] a,
    output wire [W-1:0] result
);
    reg [W-1:0] held;
    always @(posedge clk) if (enable) held <= a;
    assign result = KEPT != 0 ? held : a;
endmodule
