// Queues 2^A bytes, and joins them into beats of N, the first in the lowest bits.
module ob_bytes_to_beats #(parameter N = 1, parameter A = 8) (
    input wire clk, reset,
    input wire [7:0] s_data,
    input wire s_valid,
    output wire s_ready,
    output reg [8*N-1:0] m_data,
    output wire m_valid,
    input wire m_ready
);
    wire [7:0] next;
    wire has_next;
    wire [8*N+7:0] joined = {next, m_data};
    wire unused = &{1'b0, joined[7:0]};
    // A marker that reaches bit 0 when the beat is whole.
    reg [N:0] filled;
    ob_fifo #(8, A) queue (clk, reset, s_data, s_valid, s_ready, next, has_next, !m_valid);
    assign m_valid = filled[0];
    always @(posedge clk) begin
        if (!m_valid && has_next) {m_data, filled} <= {joined[8*N+7:8], filled >> 1};
        if (reset || m_valid && m_ready) filled <= {1'b1, {N{1'b0}}};
    end
endmodule
