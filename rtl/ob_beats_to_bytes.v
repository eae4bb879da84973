// Cuts beats into N bytes, the lowest first, and queues 2^A of them.
module ob_beats_to_bytes #(parameter N = 1, parameter A = 8) (
    input wire clk, reset,
    input wire [8*N-1:0] s_data,
    input wire s_valid,
    output wire s_ready,
    output wire [7:0] m_data,
    output wire m_valid,
    input wire m_ready
);
    reg [8*N-1:0] rest;
    reg [N-1:0] left;
    wire has_room;
    ob_fifo #(8, A) queue (clk, reset, rest[7:0], left[0], has_room, m_data, m_valid, m_ready);
    assign s_ready = !left[0];
    always @(posedge clk) begin
        if (s_ready) {rest, left} <= {s_data, {N{s_valid}}};
        else if (has_room) {rest, left} <= {rest >> 8, left >> 1};
        if (reset) left <= 0;
    end
endmodule
