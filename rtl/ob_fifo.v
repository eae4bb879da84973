// A queue of 2^A words.
module ob_fifo #(parameter W = 8, parameter A = 8) (
    input wire clk, reset,
    input wire [W-1:0] s_data,
    input wire s_valid,
    output wire s_ready,
    output wire [W-1:0] m_data,
    output wire m_valid,
    input wire m_ready
);
    (* no_rw_check *) reg [W-1:0] words [0:(1<<A)-1];
    reg [W-1:0] oldest;
    reg [A:0] write_at, read_at;
    reg has_oldest;
    wire has_room;
    wire reads = write_at != read_at && (!has_oldest || has_room);
    assign s_ready = write_at != (read_at ^ {1'b1, {A{1'b0}}});
    always @(posedge clk) begin
        if (s_valid && s_ready) words[write_at[A-1:0]] <= s_data;
        if (s_valid && s_ready) write_at <= write_at + 1'b1;
        if (reads) oldest <= words[read_at[A-1:0]];
        if (reads) read_at <= read_at + 1'b1;
        has_oldest <= reads || has_oldest && !has_room;
        if (reset) {write_at, read_at, has_oldest} <= 0;
    end
    ob_skid #(W) skid (clk, reset, oldest, has_oldest, has_room, m_data, m_valid, m_ready);
endmodule
