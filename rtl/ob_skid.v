// Holds two beats of an AXI4-Stream, so that both of its handshake outputs are registers.
module ob_skid #(parameter W = 8) (
    input wire clk, reset,
    input wire [W-1:0] s_data,
    input wire s_valid,
    output reg s_ready,
    output reg [W-1:0] m_data,
    output reg m_valid,
    input wire m_ready
);
    reg [W-1:0] spare;
    wire moves = m_ready || !m_valid;
    always @(posedge clk) begin
        if (s_ready) spare <= s_data;
        if (moves) m_data <= s_ready ? s_data : spare;
        m_valid <= !reset && (!moves || s_valid || !s_ready);
        s_ready <= reset || moves || s_ready && !s_valid;
    end
endmodule
