// a / b without signs, in W cycles.
module ob_quotient #(parameter W = 8) (
    input wire clk, enable,
    input wire [W-1:0] a, b,
    output wire [W-1:0] result
);
    wire [W-1:0] unused;
    ob_divide #(W, W) divide (.clk(clk), .enable(enable), .high({W{1'b0}}), .a(a), .b(b), .result(result), .remainder(unused));
endmodule
