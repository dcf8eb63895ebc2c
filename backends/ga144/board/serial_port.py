"""Opens a serial port, or whatever a pyserial URL names, and says what is wrong if that fails."""

import errno
import os
from typing import Any

from dfc.backends.ga144.board.extras import extra
from dfc.compiler.errors import UsageError

_HINTS = {
    errno.ENOENT: "check the cable and the name: ports are called /dev/ttyUSB0 or "
    "/dev/cu.usbserial-*, and `dfc board` prints its own",
    errno.EACCES: "join the group that owns the device, often dialout or uucp, and log in again",
    errno.EBUSY: "close the program that is using it",
    errno.EAGAIN: "close the program that is using it",
}
_DEVICE_HINT = "check that it is a serial port that offers this --baud"
_URL_HINT = "write socket://HOST:PORT or rfc2217://HOST:PORT, and check that the server is running"


def open_port(name: str, baud: int, patience: float) -> Any:
    serial = extra("serial", "--port")
    # pyserial has no write timeout for RFC 2217, whose socket has one of its own.
    write_timeout = None if name.lower().startswith("rfc2217://") else patience
    try:
        return serial.serial_for_url(
            name, baud, timeout=patience, write_timeout=write_timeout, exclusive=True
        )
    except Exception as error:  # each kind of URL fails with exceptions of its own
        number = getattr(error, "errno", None)
        reason = os.strerror(number) if number else str(error)
        if number == errno.EAGAIN:
            reason = "it is in use"
        hint = _HINTS.get(number or 0, _URL_HINT if "://" in name else _DEVICE_HINT)
        raise UsageError(f"cannot open {name}: {reason}", hint=hint) from None
