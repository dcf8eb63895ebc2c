from dfc.conformance import Conformance


class TestSerial(Conformance):
    target = "serial"
