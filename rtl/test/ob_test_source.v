// Sends the beats of a file, with random pauses.
module ob_test_source #(parameter W = 8, parameter BEATS = 1, parameter FILE = "") (
    input wire clk, reset, ready,
    output reg valid = 1'b0,
    output wire [W-1:0] data
);
    reg [W-1:0] beats [0:BEATS-1];
    integer sent = 0;
    wire [31:0] next = sent + {31'd0, valid && ready};
    initial $readmemh(FILE, beats);
    assign data = valid ? beats[sent] : {W{1'b0}};
    always @(posedge clk) if (!reset) begin
        sent <= next;
        if (!valid || ready) valid <= next < BEATS && ($random & 7) != 0;
    end
endmodule
