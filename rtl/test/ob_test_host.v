// Makes the clock and the reset, does the writes of a file over AXI4-Lite, and gives the verdict.
module ob_test_host #(parameter A = 4, parameter WRITES = 1, parameter FILE = "", parameter LIMIT = 1000) (
    output reg clk = 1'b0,
    output reg reset = 1'b1,
    output wire [A-1:0] address,
    output wire [31:0] data,
    output wire valid,
    input wire ready, done, is_complete
);
    reg [A+31:0] writes [0:WRITES-1];
    integer written = 0, cycles = 0;
    initial $readmemh(FILE, writes);
    initial forever #5 clk = !clk;
    assign valid = !reset && written < WRITES;
    assign {address, data} = valid ? writes[written] : {(A+32){1'b0}};
    always @(posedge clk) begin
        cycles <= cycles + 1;
        reset <= cycles < 20;
        if (valid && ready) written <= written + 1;
        if (cycles > LIMIT || !reset && done && !is_complete) $fatal(1, "FAIL: the results have not all come");
        if (!reset && done && is_complete) begin
            $display("PASS after %0d cycles", cycles);
            $finish;
        end
    end
endmodule
