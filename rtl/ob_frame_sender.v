// Sends a payload as a frame, and keeps it so that it can be sent again.
module ob_frame_sender (
    input wire clk, reset,
    // `clear` starts a new payload, and `append` adds a byte to it.
    input wire clear, append, send,
    input wire [7:0] payload,
    output wire is_idle,
    output reg [7:0] data,
    output reg valid,
    input wire ready
);
    localparam [7:0] END = 8'hc0, ESCAPE = 8'hdb, ESCAPED_END = 8'hdc, ESCAPED_ESCAPE = 8'hdd;
    localparam [2:0] IDLE = 0, FETCH = 1, PICK = 2, FIRST = 3, SECOND = 4;
    reg [2:0] state, checks_sent;
    reg [1:0] waited;
    reg [9:0] length, read_at;
    reg [31:0] crc;
    reg [7:0] plain;
    wire [7:0] stored;
    wire [31:0] next_crc;
    wire is_special = plain == END || plain == ESCAPE;
    ob_crc check (crc, stored, next_crc);
    ob_memory #(8, 10) buffer (clk, 1'b1, append, length, read_at, payload, stored);
    assign is_idle = state == IDLE && !send;
    always @(posedge clk) begin
        if (clear || append) length <= clear ? 10'd0 : length + 1'b1;
        if (ready) valid <= 1'b0;
        waited <= {waited[0], state == FETCH};
        if (!valid) case (state)
            IDLE: ;
            FETCH: if (&waited) state <= PICK;
            PICK:
                if (read_at != length) {plain, crc, read_at, state} <= {stored, next_crc, read_at + 1'b1, FIRST};
                else if (!checks_sent[2]) {plain, crc, checks_sent, state} <= {~crc[7:0], crc >> 8, checks_sent + 1'b1, FIRST};
                else {data, valid, state} <= {END, 1'b1, IDLE};
            FIRST: {data, valid, state} <= {is_special ? ESCAPE : plain, 1'b1, is_special ? SECOND : FETCH};
            default: {data, valid, state} <= {plain == END ? ESCAPED_END : ESCAPED_ESCAPE, 1'b1, FETCH};
        endcase
        if (send && state == IDLE) {state, read_at, checks_sent, crc} <= {FETCH, 10'd0, 3'd0, 32'hffffffff};
        if (reset) {state, valid} <= {IDLE, 1'b0};
    end
endmodule
