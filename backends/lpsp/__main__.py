"""`python -m dfc.backends.lpsp FILE`: assembles a listing or a binary, and prints its image."""

import argparse
import sys
from pathlib import Path

from dfc.backends.lpsp.machine.assembler import assemble
from dfc.backends.lpsp.machine.check import check
from dfc.backends.lpsp.machine.image import Image
from dfc.backends.lpsp.machine.image_file import FAMILY, from_binary, to_json
from dfc.compiler.text import text_of
from dfc.plugin import ImageError
from dfc.storage.checksums import with_checksum
from dfc.storage.origin import Origin
from dfc.storage.requirements import StoredGuard


def main() -> int:
    parser = argparse.ArgumentParser(
        prog="python -m dfc.backends.lpsp",
        description="Assemble and check LPSP code, and print the image that `dfc run` takes.",
    )
    parser.add_argument("file", type=Path, help="a .lpsp listing or a .bin binary")
    path: Path = parser.parse_args().file
    try:
        data = path.read_bytes()
    except OSError as error:
        parser.error(f"cannot read {path}: {error.strerror}")
    try:
        if data.startswith(FAMILY.encode()):
            image = from_binary(data, str(path))
        else:
            image = assemble(text_of(data), str(path))
        faults, undecided = check(image)
        if faults:
            raise ImageError(f"{path}: " + "\n".join(faults))
        _check_source(image, path)
    except ImageError as error:
        print(error, file=sys.stderr)
        return 1
    for doubt in undecided:
        print(f"warning: {path}: {doubt}", file=sys.stderr)
    sys.stdout.write(with_checksum(to_json(image)))
    return 0


def _check_source(image: Image, path: Path) -> None:
    """An edit may have taken away an input that is masked, or that a `require` reads."""
    try:
        origin = Origin.from_json(image.source)
        signature = origin.masking.plain(image.signature) if origin.masking else image.signature
        if origin.requires:
            StoredGuard(origin.requires, signature)
    except ImageError as error:
        raise ImageError(
            f"{path}: its `source` does not fit its inputs: {error.message}",
            hint="undo the edit, or delete the `source` line to do without `require` and masking",
        ) from None


if __name__ == "__main__":
    sys.exit(main())
