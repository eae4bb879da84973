// Weights or a table in block RAM, which the host writes. A read takes 2 cycles.
module ob_memory #(parameter W = 8, parameter A = 1) (
    input wire clk, enable, write,
    input wire [A-1:0] write_at, read_at,
    input wire [W-1:0] data,
    output reg [W-1:0] result
);
    (* ram_style = "block", no_rw_check *) reg [W-1:0] cells [0:(1<<A)-1];
    reg [W-1:0] found;
    always @(posedge clk) begin
        if (write) cells[write_at] <= data;
        if (enable) {result, found} <= {found, cells[read_at]};
    end
endmodule
