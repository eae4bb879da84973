// Shifts right, and sets the lowest bit if any set bit is lost.
module ob_shift_sticky #(parameter W = 2, parameter C = 2) (
    input wire [W-1:0] a,
    input wire [C-1:0] count,
    output reg [W-1:0] result
);
    localparam LEVELS = $clog2(W);
    reg sticky;
    integer level;
    always @* begin
        {result, sticky} = {a, 1'b0};
        for (level = LEVELS - 1; level >= 0; level = level - 1) if (count[level]) begin
            sticky = sticky || result << (W - (1 << level)) != {W{1'b0}};
            result = result >> (1 << level);
        end
        if (count >> LEVELS != 0) {result, sticky} = {{W{1'b0}}, a != 0};
        result[0] = result[0] || sticky;
    end
endmodule
