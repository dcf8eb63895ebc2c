from dfc.conformance import Conformance


class TestC(Conformance):
    target = "c"


class TestRV32(Conformance):
    target = "rv32"
