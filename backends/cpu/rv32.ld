/* A flat image. Its first three words say where the session function and the block function start,
   and where the tables do. */
SECTIONS {
    . = 0x10000;
    .head : {
        LONG(SESSION)
        LONG(BLOCK)
        LONG(ADDR(.rodata))
    }
    .text : { *(.text .text.*) }
    .rodata : { *(.rodata .rodata.* .srodata .srodata.*) }
    /DISCARD/ : { *(.eh_frame .comment) }
}
