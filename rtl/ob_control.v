// The AXI4-Lite slave of a design. Writes are of whole words, and appear on `write` for one cycle.
// Word 0 starts a run when it is written with bit 0, and reads as {done, busy}. Word 1 reads as the design's ID.
module ob_control #(parameter A = 4, parameter [31:0] ID = 0) (
    input wire clk, reset,
    input wire [A-1:0] awaddr, araddr,
    input wire [31:0] wdata,
    input wire awvalid, wvalid, bready, arvalid, rready,
    output wire awready, wready, arready,
    output reg bvalid, rvalid,
    output wire [31:0] rdata,
    output wire [1:0] bresp, rresp,
    input wire busy,
    output reg write, start,
    output wire done,
    output reg [A-3:0] word,
    output reg [31:0] data
);
    reg taking, has_run, reads_id;
    reg [1:0] status;
    wire unused = &{1'b0, awaddr[1:0], araddr[1:0]};
    assign {awready, wready, arready, bresp, rresp} = {taking, taking, !rvalid, 4'd0};
    assign done = has_run && !busy && !start;
    assign rdata = reads_id ? ID : {30'd0, status};
    always @(posedge clk) begin
        taking <= !reset && awvalid && wvalid && !taking && !bvalid;
        bvalid <= !reset && (taking || bvalid && !bready);
        {write, word, data} <= {taking && !reset, awaddr[A-1:2], wdata};
        start <= !reset && taking && awaddr[A-1:2] == 0 && wdata[0] && !busy;
        has_run <= !reset && (has_run || start);
        rvalid <= !reset && (rvalid ? !rready : arvalid);
        if (!rvalid) {reads_id, status} <= {araddr[A-1:2] == 1, araddr[A-1:2] == 0 ? {done, busy || start} : 2'd0};
    end
endmodule
