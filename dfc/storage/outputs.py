"""Decides what dfc may write over: only what it can show that it wrote, and that is unchanged.

The proof travels with the files, so they can be copied and moved. A file that stands alone holds
its own checksum. Files that are written together are listed, each with its hash, in the JSON file
among them. `force` does without the proof, but never gives up an input.
"""

import json
import os
import re
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import asdict, dataclass, field
from hashlib import file_digest, sha256
from itertools import permutations
from pathlib import Path
from typing import Any

from dfc.compiler.errors import DfcError, UsageError, printable
from dfc.compiler.target.documents import member
from dfc.storage.checksums import (
    CHECKSUM,
    FILES,
    file_is_intact,
    fill_checksum,
    is_intact,
    with_checksum,
)
from dfc.storage.files import check_folder, drafted, read_stored, write_files, writing
from dfc.storage.identity import Identity

Proof = Callable[[Path], bool | None]
"""Whether a file is as dfc wrote it; None if nothing shows that dfc did."""

# Where the source lies, seen from the file. In the file itself, that would make its bytes depend
# on the folder.
_SOURCE_ATTRIBUTE = "user.dfc.source"
_SUFFIX = re.compile(r"[\w.+-]+")  # so that a record cannot point into another folder
_ELSEWHERE = "choose another --name or -o"


@dataclass(frozen=True, slots=True)
class Guard:
    """What one command or call must not lose."""

    inputs: tuple[Path, ...] = ()
    input_texts: tuple[str, ...] = ()  # of the files that options name, whose paths are not kept
    force: bool = False
    # Values that came as bytes. A pipe does not tell which file it was filled from.
    input_values: tuple[bytes, ...] = field(default=(), repr=False)

    def check(self, path: Path, proof: Proof, way_out: str = "choose another name") -> None:
        """Refuse a path that cannot be written, or whose file would be a loss."""
        check_folder(path.parent)
        with writing(path):
            try:
                path.lstat()
            except FileNotFoundError:
                return
            if self.is_input(path):
                raise UsageError(f"{path} is an input, so no output can replace it", hint=way_out)
            if path.exists() and not path.is_file():
                raise UsageError(f"cannot write {path}: it is not a regular file", hint=way_out)
            if self.force:
                return
            if path.is_symlink():
                problem = "is a link, which dfc did not make"
            elif not path.stat().st_size or (intact := proof(path)):
                return
            elif intact is None:
                problem = "exists, and nothing shows that it is an unchanged output of dfc"
            else:
                problem = "has changed since dfc wrote it"
        raise UsageError(
            f"{path} {problem}", hint=f"move it, {way_out}, or replace it with --force"
        )

    def is_input(self, path: Path) -> bool:
        if any(_is_same_file(path, other) for other in self.inputs):
            return True
        with suppress(OSError):
            if path.is_file() and (_holds_one_of(path, self.input_values) or _is_stdin(path)):
                return True
        if self.input_texts and path.is_file():
            with suppress(DfcError):
                return read_stored(path, "an input") in self.input_texts
        return False

    @contextmanager
    def private_draft(self, path: Path, kind: str) -> Iterator[Path]:
        """To write a file that stands alone and holds a `blank_checksum`, for its owner only."""
        with drafted(path, secret=True) as draft:
            yield draft
            fill_checksum(draft, kind)
            self.check(path, file_proof(kind))


def check_apart(paths: Iterable[Path]) -> None:
    """Refuse outputs that would take each other's place, or that of each other's folder."""
    places = [(path, Path(os.path.realpath(path.parent), path.name)) for path in paths]
    for (path, place), (other, others_place) in permutations(places, 2):
        if others_place.is_relative_to(place):
            raise UsageError(
                f"{path} cannot take the place of {other}: both are outputs",
                hint="give each a name of its own",
            )


def file_proof(kind: str) -> Proof:
    return lambda path: file_is_intact(path, kind)


def json_proof(family: str) -> Proof:
    """`family` is a pattern for the format's name."""

    def proof(path: Path) -> bool | None:
        document = _document(path, family)
        return is_intact(document) if CHECKSUM in document else None

    return proof


def stem_of(name: str | None, source_file: str) -> str:
    if name is None:
        return Path(source_file).stem or "image"
    if not (isinstance(name, str) and name.isprintable() and name.strip(". ")) or "/" in name:
        raise UsageError(
            "--name takes the start of a file's name, such as `decrypt`",
            hint="choose the folder with -o",
        )
    return name


@dataclass(frozen=True, slots=True)
class FileSet:
    """The files `folder/STEM.SUFFIX` that are written together, for one cipher."""

    folder: Path
    stem: str
    main: str  # the suffix of the JSON file
    family: str  # a pattern for the name of its format
    companions: tuple[str, ...]  # the suffixes that are expected beside it
    identity: Identity
    source: Path | None
    guard: Guard

    def path(self, suffix: str) -> Path:
        return self.folder / (self.stem + suffix)

    @property
    def paths(self) -> list[Path]:
        return [self.path(suffix) for suffix in (self.main, *self.companions)]

    def check(self, more_companions: Iterable[str] = ()) -> None:
        main = self.path(self.main)
        earlier, hashes = self._record()
        # With no record, such as from an assembler, it could be of any cipher.
        self.guard.check(main, json_proof(self.family) if earlier else lambda _: None, _ELSEWHERE)
        if earlier and not self.guard.force:
            difference = earlier.unlike(self.identity) or self._other_source()
            if difference:
                raise UsageError(
                    f"{main} is {difference}",
                    hint="keep both with --name STEM or another -o, or replace it with --force",
                )
        for suffix in dict.fromkeys([*self.companions, *more_companions]):
            self.guard.check(self.path(suffix), _hash_proof(hashes.get(suffix)), _ELSEWHERE)

    def write(self, contents: Mapping[str, str | bytes], *, secret: bool = False) -> list[Path]:
        """`contents` is by suffix. Earlier companions with no successor go, since they would
        belie the new files."""
        data = {s: c.encode() if isinstance(c, str) else c for s, c in contents.items()}
        hashes = {s: sha256(each).hexdigest() for s, each in data.items() if s != self.main}
        self.check(hashes)
        stale = self._stale(data)
        record = {"cipher": asdict(self.identity), "sha256": hashes}
        data[self.main] = with_checksum(data[self.main].decode(), record).encode()
        write_files({self.path(suffix): each for suffix, each in data.items()}, secret=secret)
        for path in stale:
            with writing(path):
                path.unlink(missing_ok=True)
        if self.source and hasattr(os, "setxattr"):
            with suppress(OSError):
                way = os.path.relpath(self.source, self.folder.resolve())
                os.setxattr(self.path(self.main), _SOURCE_ATTRIBUTE, os.fsencode(way))
        return [self.path(suffix) for suffix in data]

    def recorded_identity(self) -> Identity | None:
        return self._record()[0]

    def _record(self) -> tuple[Identity | None, dict[str, object]]:
        record = _document(self.path(self.main), self.family).get(FILES)
        try:
            hashes = member(record, "sha256", dict)
            identity = Identity.from_json(member(record, "cipher", dict))
        except ValueError:
            return None, {}
        return identity, {suffix: h for suffix, h in hashes.items() if _SUFFIX.fullmatch(suffix)}

    def _stale(self, written: Mapping[str, bytes]) -> list[Path]:
        # `check` has passed the expected ones. Without a set before, they are not left from one.
        had_set = bool(_document(self.path(self.main), self.family))
        suffixes = set(self.companions if had_set else ())
        for suffix, stated in self._record()[1].items():
            path = self.path(suffix)
            with suppress(OSError):
                if path.is_file() and not path.is_symlink() and _hash_proof(stated)(path):
                    suffixes.add(suffix)
        paths = (self.path(suffix) for suffix in sorted(suffixes - written.keys()))
        return [path for path in paths if not self.guard.is_input(path)]

    def _other_source(self) -> str | None:
        """An earlier source that is gone was moved, and one with the same text was copied."""
        if self.source and hasattr(os, "getxattr"):
            with suppress(OSError, DfcError):
                way = os.fsdecode(os.getxattr(self.path(self.main), _SOURCE_ATTRIBUTE))
                earlier = (self.folder.resolve() / way).resolve()
                if earlier.is_file() and _text(earlier) != _text(self.source):
                    return f"from {earlier}, not from {self.source}"
        return None


def target_that_wrote(path: Path) -> str | None:
    """That of the image beside a file, if the image vouches for the file."""
    record = _document(path.with_suffix(".json"), r"dfc-[\w-]+").get(FILES)
    with suppress(OSError, ValueError):
        if path.is_file() and _hash_proof(member(record, "sha256", dict).get(path.suffix))(path):
            return printable(member(member(record, "cipher", dict), "target", str))
    return None


def _text(source: Path) -> str:
    return read_stored(source, "a program")


def _hash_proof(stated: object) -> Proof:
    def proof(path: Path) -> bool | None:
        if stated is None:
            return None
        with path.open("rb") as file:
            return file_digest(file, "sha256").hexdigest() == stated

    return proof


def _document(path: Path, family: str) -> dict[str, Any]:
    """The object in a file of that family; empty for any other file, or none."""
    with suppress(DfcError, OSError, RecursionError, ValueError):
        document = json.loads(read_stored(path, "an output")) if path.is_file() else None
        if isinstance(document, dict) and re.fullmatch(
            f"(?:{family})/[0-9]+", member(document, "format", str)
        ):
            return document
    return {}


def _holds_one_of(path: Path, values: Iterable[bytes]) -> bool:
    size = path.stat().st_size
    return any(0 < size == len(value) and path.read_bytes() == value for value in values)


def _is_stdin(path: Path) -> bool:
    # By its descriptor, which stays open when `sys.stdin` has been read and closed.
    return os.path.samestat(path.stat(), os.fstat(0))


def _is_same_file(path: Path, other: Path) -> bool:
    try:
        return path.samefile(other)
    except OSError:
        return False
