// cv::cvtColor from BGR to grey, in 2 cycles. A flow uses it with: verilog = { file = "grey.v", latency = 2 }
module grey (
    input wire clk, enable,
    input wire [7:0] a, b, c,
    output reg [7:0] result,
    output wire busy
);
    reg [22:0] sum;
    wire unused = &{1'b0, sum[14:0]};
    assign busy = 1'b0;
    always @(posedge clk) if (enable) begin
        sum <= 23'd3735 * a + 23'd19235 * b + 23'd9798 * c + 23'd16384;
        result <= sum[22:15];
    end
endmodule
