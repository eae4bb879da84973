// Collects a frame of up to 1024 bytes: SLIP's escapes around a payload and its CRC-32. A damaged one is dropped.
module ob_frame_receiver (
    input wire clk, reset,
    input wire [7:0] data,
    input wire valid,
    // From a good frame until `drop`. Whatever comes meanwhile is lost.
    output reg has_frame,
    input wire drop,
    output reg [9:0] length,
    // A byte of the payload, 2 cycles after its position.
    input wire [9:0] read_at,
    output wire [7:0] payload
);
    localparam [7:0] END = 8'hc0, ESCAPE = 8'hdb, ESCAPED_END = 8'hdc;
    localparam [31:0] RESIDUE = 32'hdebb20e3;
    reg [31:0] crc;
    reg [10:0] count;
    reg [7:0] plain;
    reg is_escaped, has_plain, is_spoilt, ends;
    wire [31:0] next_crc;
    ob_crc check (crc, plain, next_crc);
    ob_memory #(8, 10) buffer (clk, 1'b1, has_plain && !has_frame, count[9:0], read_at, plain, payload);
    always @(posedge clk) begin
        plain <= !is_escaped ? data : data == ESCAPED_END ? END : ESCAPE;
        {has_plain, ends} <= {valid && data != END && data != ESCAPE, valid && data == END};
        if (valid) is_escaped <= data == ESCAPE;
        if (has_plain) {crc, count, is_spoilt} <= {next_crc, count + 1'b1, is_spoilt || has_frame || count[10]};
        if (ends && !is_spoilt && crc == RESIDUE && count > 4) {has_frame, length} <= {1'b1, count[9:0] - 10'd4};
        if (ends || reset) {crc, count, is_spoilt} <= {32'hffffffff, 11'd0, 1'b0};
        if (drop || reset) has_frame <= 1'b0;
        if (reset) {is_escaped, has_plain, ends} <= 3'b000;
    end
endmodule
