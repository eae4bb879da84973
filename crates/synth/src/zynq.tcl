# The processor reaches the registers through GP0, and the DMA engines reach memory through HP0 to HP3.
proc add_processor {preset megahertz} {
    create_bd_design system
    set processor [create_bd_cell -type ip -vlnv xilinx.com:ip:processing_system7 processor]
    set_property CONFIG.preset $preset $processor
    apply_bd_automation -rule xilinx.com:bd_rule:processing_system7 -config {make_external "FIXED_IO, DDR"} $processor
    set_property CONFIG.PCW_FPGA0_PERIPHERAL_FREQMHZ $megahertz $processor
    create_bd_cell -type ip -vlnv xilinx.com:ip:proc_sys_reset resets
    connect_bd_net [get_bd_pins processor/FCLK_CLK0] [get_bd_pins {resets/slowest_sync_clk processor/M_AXI_GP0_ACLK}]
    connect_bd_net [get_bd_pins processor/FCLK_RESET0_N] [get_bd_pins resets/ext_reset_in]
    set ::slaves {}
    set ::masters {}
}

proc clock_and_reset {clocks reset} {
    connect_bd_net [get_bd_pins processor/FCLK_CLK0] [get_bd_pins $clocks]
    connect_bd_net [get_bd_pins resets/peripheral_aresetn] [get_bd_pins $reset]
}

proc join_buses {from to} {
    connect_bd_intf_net [get_bd_intf_pins $from] [get_bd_intf_pins $to]
}

proc add_design {design} {
    create_bd_cell -type module -reference $design $design
    set_property CONFIG.POLARITY ACTIVE_HIGH [get_bd_pins $design/reset]
    connect_bd_net [get_bd_pins processor/FCLK_CLK0] [get_bd_pins $design/clk]
    connect_bd_net [get_bd_pins resets/peripheral_reset] [get_bd_pins $design/reset]
    lappend ::slaves $design/s_axi
}

# A DMA engine for one direction, and a converter between its 8 bytes and the beats of the stream.
proc add_dma {name direction from_bytes to_bytes} {
    set reads [expr {$direction eq "mm2s"}]
    set_property -dict [list CONFIG.c_include_sg 0 CONFIG.c_sg_length_width 26 CONFIG.c_include_mm2s $reads \
        CONFIG.c_include_s2mm [expr {!$reads}] CONFIG.c_m_axi_${direction}_data_width 64] \
        [create_bd_cell -type ip -vlnv xilinx.com:ip:axi_dma ${name}_dma]
    set_property -dict [list CONFIG.S_TDATA_NUM_BYTES $from_bytes CONFIG.M_TDATA_NUM_BYTES $to_bytes] \
        [create_bd_cell -type ip -vlnv xilinx.com:ip:axis_dwidth_converter ${name}_width]
    clock_and_reset [list ${name}_dma/s_axi_lite_aclk ${name}_dma/m_axi_${direction}_aclk] ${name}_dma/axi_resetn
    clock_and_reset ${name}_width/aclk ${name}_width/aresetn
    lappend ::slaves ${name}_dma/S_AXI_LITE
    lappend ::masters ${name}_dma/M_AXI_[string toupper $direction]
}

proc add_input {design port bytes} {
    set name ${design}_$port
    add_dma $name mm2s 8 $bytes
    set_property CONFIG.c_m_axis_mm2s_tdata_width 64 [get_bd_cells ${name}_dma]
    join_buses ${name}_dma/M_AXIS_MM2S ${name}_width/S_AXIS
    join_buses ${name}_width/M_AXIS $design/$port
}

proc add_output {design port bytes} {
    set name ${design}_$port
    add_dma $name s2mm $bytes 8
    join_buses $design/$port ${name}_width/S_AXIS
    join_buses ${name}_width/M_AXIS ${name}_dma/S_AXIS_S2MM
}

proc add_switch {name masters slaves} {
    set_property -dict [list CONFIG.NUM_SI [llength $masters] CONFIG.NUM_MI [llength $slaves]] \
        [create_bd_cell -type ip -vlnv xilinx.com:ip:smartconnect $name]
    clock_and_reset $name/aclk $name/aresetn
    for {set at 0} {$at < [llength $masters]} {incr at} {
        join_buses [lindex $masters $at] $name/[format S%02d_AXI $at]
    }
    for {set at 0} {$at < [llength $slaves]} {incr at} {
        join_buses $name/[format M%02d_AXI $at] [lindex $slaves $at]
    }
}

proc finish_system {} {
    add_switch control processor/M_AXI_GP0 $::slaves
    for {set at 0} {$at < [llength $::masters]} {incr at} {
        lappend shares([expr {$at % 4}]) [lindex $::masters $at]
    }
    foreach {port masters} [array get shares] {
        set_property CONFIG.PCW_USE_S_AXI_HP$port 1 [get_bd_cells processor]
        connect_bd_net [get_bd_pins processor/FCLK_CLK0] [get_bd_pins processor/S_AXI_HP${port}_ACLK]
        add_switch memory$port $masters processor/S_AXI_HP$port
    }
    assign_bd_address
    validate_bd_design
    save_bd_design
    add_files [make_wrapper -top -files [get_files system.bd]]
    set_property top system_wrapper [current_fileset]
}
