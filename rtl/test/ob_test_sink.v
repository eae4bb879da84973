// Takes beats with random pauses, and compares them with a file. A beat has lanes of CELL bits. If they are floats
// with M bits of fraction, any NaN stands for any other.
module ob_test_sink #(parameter W = 8, parameter BEATS = 1, parameter FILE = "", parameter CELL = 8, parameter M = 0) (
    input wire clk, reset, valid, last,
    input wire [W-1:0] data,
    output reg ready = 1'b0,
    output wire is_complete
);
    reg [W-1:0] beats [0:BEATS-1];
    integer taken = 0, lane;
    initial $readmemh(FILE, beats);
    assign is_complete = taken == BEATS;

    function is_nan(input [CELL-1:0] bits);
        is_nan = M != 0 && bits << 1 > {CELL{1'b1}} << M + 1;
    endfunction

    always @(posedge clk) if (!reset) begin
        ready <= ($random & 7) != 0;
        if (valid && ready) begin
            if (taken == BEATS || last !== (taken == BEATS - 1)) $fatal(1, "FAIL: %0s: it ends in the wrong place", FILE);
            for (lane = 0; lane < W; lane = lane + CELL)
                if (data[lane+:CELL] !== beats[taken][lane+:CELL] && {is_nan(data[lane+:CELL]), is_nan(beats[taken][lane+:CELL])} !== 2'b11)
                    $fatal(1, "FAIL: %0s: beat %0d is %h, not %h", FILE, taken, data, beats[taken]);
            taken <= taken + 1;
        end
    end
endmodule
