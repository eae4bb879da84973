// Gives what went in N enabled cycles ago. A long delay is a line buffer in block RAM.
module ob_delay #(parameter W = 1, parameter N = 1) (
    input wire clk, enable,
    input wire [W-1:0] a,
    output reg [W-1:0] result
);
    generate
        if (N == 1) begin : one
            always @(posedge clk) if (enable) result <= a;
        end else if (N <= 64) begin : shifted
            reg [W*(N-1)-1:0] line;
            always @(posedge clk) if (enable) {result, line} <= {line, a};
        end else begin : buffered
            localparam A = $clog2(N - 1);
            localparam [31:0] LAST = N - 2;
            (* no_rw_check *) reg [W-1:0] line [0:N-2];
            reg [W-1:0] oldest;
            reg [A-1:0] write_at = 0, read_at = 1;
            always @(posedge clk) if (enable) begin
                line[write_at] <= a;
                oldest <= line[read_at];
                result <= oldest;
                write_at <= read_at;
                read_at <= read_at == LAST[A-1:0] ? {A{1'b0}} : read_at + 1'b1;
            end
        end
    endgenerate
endmodule
