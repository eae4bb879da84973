// Obeys the frames that come over a serial line, and answers each. docs/fpgas.md has the protocol.
module ob_bridge #(
    parameter CLOCK = 100000000, parameter BAUD = 3000000, parameter PARITY = 0, parameter STOPS = 1,
    // The IDs of the designs, the first in the lowest bits.
    parameter DESIGNS = 1, parameter [32*DESIGNS-1:0] IDS = 0
) (
    input wire clk, rx,
    output wire tx,
    // For the designs and their queues.
    output reg reset,
    // The design or the stream that a command is for. Each request below stays until it is answered.
    output reg [5:0] target,
    output reg [23:0] word,
    output reg [31:0] data,
    output reg writes, pushes, pulls,
    input wire is_written, has_room, has_result,
    input wire [7:0] result
);
    localparam [1:0] START = 0, WRITE = 1, PUSH = 2;
    localparam [3:0] IDLE = 0, FETCH = 1, SEQUENCE = 2, GREET = 3, COMMAND = 4, COUNT = 5, ADDRESS = 6, VALUE = 7,
                     ACT = 8, ANSWER = 9;
    localparam [31:0] LAST_ID_BYTE = 4 * DESIGNS - 1;

    reg [3:0] age = 0;
    wire wakes = !age[3];
    always @(posedge clk) if (wakes) age <= age + 1'b1;

    wire [7:0] received, next, outgoing, queued;
    wire [9:0] length;
    wire has_received, has_frame, is_idle, has_outgoing, can_queue, has_queued, can_transmit, unused_error;
    reg [9:0] read_at;
    reg [7:0] last_sequence, count, reply;
    reg [3:0] state, resume;
    reg [1:0] waited;
    reg [1:0] command, part;
    reg [22:0] stuck;
    reg drop, clear, append, send, is_last;
    ob_uart_receiver #(CLOCK, BAUD, 8, PARITY) receiver (clk, wakes, rx, received, has_received, unused_error);
    ob_frame_receiver frames_in (clk, wakes, received, has_received, has_frame, drop, length, read_at, next);
    ob_frame_sender frames_out (clk, wakes, clear, append, send, reply, is_idle, outgoing, has_outgoing, can_queue);
    ob_fifo #(8, 2) queue (clk, wakes, outgoing, has_outgoing, can_queue, queued, has_queued, can_transmit);
    ob_uart_transmitter #(CLOCK, BAUD, 8, PARITY, STOPS) transmitter (clk, wakes, queued, has_queued, can_transmit, tx);

    wire is_answered = writes && is_written || pushes && has_room || pulls && has_result;
    wire [32*DESIGNS-1:0] ids = IDS >> 8 * count;
    wire unused_ids = &{1'b0, ids};

    // Goes to a state once the frame's next byte is there.
    task fetch_for(input [3:0] wanted);
        {state, resume, read_at} <= {FETCH, wanted, read_at + 1'b1};
    endtask

    always @(posedge clk) begin
        {reset, drop, clear, append, send} <= {wakes, 4'b0000};
        {waited, is_last} <= {waited[0], state == FETCH, read_at == length};
        stuck <= state == ACT ? stuck + 1'b1 : 23'd0;
        case (state)
            IDLE: begin
                {read_at, resume, count} <= {10'd0, SEQUENCE, 8'd0};
                if (has_frame && is_idle && !drop) state <= FETCH;
            end
            FETCH: if (&waited) state <= is_last ? ANSWER : resume;
            // Frame 0 starts over. Any other is obeyed once, however often it comes.
            SEQUENCE:
                if (next != 0 && next == last_sequence) state <= ANSWER;
                else {last_sequence, reply, clear, reset, state} <= {next, next, 1'b1, next == 0, GREET};
            GREET: begin
                append <= 1'b1;
                if (!clear) {reply, count} <= {ids[7:0], count + 1'b1};
                if (last_sequence != 0 || !clear && count == LAST_ID_BYTE[7:0]) fetch_for(COMMAND);
            end
            COMMAND: begin
                {command, target, part, count} <= {next, 2'd0, 8'd0};
                if (next[7:6] == START) {word, data, writes, state} <= {24'd0, 32'd1, 1'b1, ACT};
                else fetch_for(COUNT);
            end
            COUNT: begin
                count <= next;
                if (command == WRITE || command == PUSH) fetch_for(command == WRITE ? ADDRESS : VALUE);
                else {pulls, state} <= {1'b1, ACT};
            end
            ADDRESS: begin
                {word, part} <= {next, word[23:8], part == 2 ? 2'd0 : part + 1'b1};
                fetch_for(part == 2 ? VALUE : ADDRESS);
            end
            VALUE: begin
                {data, part} <= {next, data[31:8], part + 1'b1};
                if (command == PUSH || part == 3) {writes, pushes, state} <= {command == WRITE, command == PUSH, ACT};
                else fetch_for(VALUE);
            end
            ACT:
                if (is_answered) begin
                    {writes, pushes, pulls} <= {2'b00, pulls && count != 0};
                    {word, count, reply, append} <= {word + 1'b1, count - 1'b1, result, pulls};
                    if (count == 0 || !pulls) fetch_for(count == 0 ? COMMAND : VALUE);
                end else if (stuck[22]) begin
                    // The design hangs, and the host will see that the answer is short.
                    {writes, pushes, pulls, state} <= {3'b000, ANSWER};
                end
            default: {send, drop, state} <= {1'b1, 1'b1, IDLE};
        endcase
        if (wakes) {state, last_sequence, writes, pushes, pulls} <= {IDLE, 8'd0, 3'b000};
    end
endmodule
