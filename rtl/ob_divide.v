// Divides {high, a} by b without signs, one bit in each of N cycles. `high` is below b, unless that is zero.
module ob_divide #(parameter W = 8, parameter N = 8) (
    input wire clk, enable,
    input wire [W-1:0] high, b,
    input wire [N-1:0] a,
    output wire [N-1:0] result,
    output wire [W-1:0] remainder
);
    genvar at;
    generate
        for (at = 0; at <= N; at = at + 1) begin : stage
            // The bits of the quotient take the place of the dividend's.
            wire [W-1:0] rest, divisor;
            wire [N-1:0] bits;
            if (at == 0) begin : first
                assign {rest, bits, divisor} = {high, a, b};
            end else begin : later
                wire [W:0] doubled = {stage[at-1].rest, stage[at-1].bits[N-1]};
                wire [W+1:0] less = {1'b0, doubled} - {2'd0, stage[at-1].divisor};
                wire unused = less[W];
                ob_delay #(2 * W + N, 1) cut (
                    .clk(clk), .enable(enable), .result({rest, bits, divisor}),
                    .a({less[W+1] ? doubled[W-1:0] : less[W-1:0], stage[at-1].bits[N-2:0], !less[W+1], stage[at-1].divisor}));
            end
        end
    endgenerate
    wire unused_divisor = &{1'b0, stage[N].divisor};
    assign {result, remainder} = {stage[N].bits, stage[N].rest};
endmodule
