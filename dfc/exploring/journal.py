"""The finished points, each in a file of its own as soon as it is known.

A record is whole or absent, since it is renamed into place. It is used again only for the same
program, options and versions; any other, or a damaged one, just means that the point is redone.
"""

import json
from dataclasses import asdict
from hashlib import sha256
from pathlib import Path

from dfc.compiler.errors import DfcError
from dfc.compiler.ir.printing import graph_text
from dfc.compiler.target.documents import member, read_document
from dfc.exploring.points import Candidate, Outcome, versions
from dfc.running.cipher import Cipher
from dfc.storage.files import read_stored, write_files
from dfc.storage.layout import options_json

FAMILY = "dfc-point"
VERSION = 1


class Journal:
    def __init__(self, folder: Path, source: Cipher, target: str) -> None:
        self._folder = folder
        self._fixed = {name: hex(value) for name, value in source.fixed.items()}
        # The operations stand for imported constants too, whose files may have no code.
        ops = sha256(graph_text(source.unrolled, scopes=False).encode()).hexdigest()
        program = [source.entry, source.params, [*source.texts.values()], ops]
        program += ["masked"] * source.mask
        self._problem = _digest([target, versions(target), program, sorted(self._fixed)])

    def recall(self, candidate: Candidate) -> Outcome | None:
        path = self._path(candidate)
        try:
            text = read_stored(path, "a record")
            with read_document(text, str(path), FAMILY, VERSION) as document:
                stored = member(document, "outcome", dict)
                if member(document, "seal", str) == self._seal(path, stored):
                    return Outcome(**stored)
        except DfcError:
            pass
        return None

    def record(self, candidate: Candidate, outcome: Outcome) -> None:
        """A failure is not kept, so that the next run tries again."""
        if outcome.status != "failed":
            path, stored = self._path(candidate), asdict(outcome)
            seal = self._seal(path, stored)
            text = json.dumps({"format": f"{FAMILY}/{VERSION}", "seal": seal, "outcome": stored})
            write_files({path: text}, secret=bool(self._fixed))

    def _path(self, candidate: Candidate) -> Path:
        return self._folder / _digest([self._problem, options_json(candidate.given)])[:32]

    def _seal(self, path: Path, stored: object) -> str:
        """Guesses at a fixed value could be tested against this, so it is in no file's name."""
        return _digest([path.name, self._fixed, stored])


def _digest(value: object) -> str:
    return sha256(json.dumps(value, sort_keys=True).encode()).hexdigest()
