// The state of a CRC-32 (that of Ethernet) after one more byte.
module ob_crc (
    input wire [31:0] state,
    input wire [7:0] data,
    output reg [31:0] next
);
    integer at;
    always @* begin
        next = state ^ {24'd0, data};
        for (at = 0; at < 8; at = at + 1) next = next >> 1 ^ (next[0] ? 32'hedb88320 : 32'd0);
    end
endmodule
