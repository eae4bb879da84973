// Shifts the highest set bit to the top, and gives the distance.
module ob_normalise #(parameter W = 2, parameter C = 1) (
    input wire [W-1:0] a,
    output reg [W-1:0] result,
    output reg [C-1:0] count
);
    integer level;
    always @* begin
        result = a;
        count = 0;
        for (level = $clog2(W) - 1; level >= 0; level = level - 1) begin
            count[level] = result >> (W - (1 << level)) == 0;
            if (count[level]) result = result << (1 << level);
        end
    end
endmodule
