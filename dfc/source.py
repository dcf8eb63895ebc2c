"""`dfc.Source`: a cipher that runs in the interpreter, and can be verified there."""

from collections.abc import Iterable, Mapping

from dfc.compiler.ir.values import Given
from dfc.running.cipher import Cipher, PathText
from dfc.running.selection import Selection
from dfc.verification.checks import Verification, checks_of


class Source(Cipher):
    def __init__(
        self,
        path: PathText,
        *,
        entry: str | None = None,
        defines: Mapping[str, int] | None = None,
        fix: Mapping[str, Given] | None = None,
        mask: int | None = None,
    ) -> None:
        super().__init__(path, Selection(entry, defines, fix, mask))

    def __repr__(self) -> str:
        return f"<dfc.Source {self.signature} in {self.path}>"

    def verify(
        self,
        *,
        reference: str | None = None,
        vectors: Iterable[PathText] | PathText = (),
        trials: int | None = None,
        seed: int = 0,
    ) -> Verification:
        from dfc.verification.verify import verify_source  # slow, and running does without it

        return verify_source(self, checks_of(reference, vectors, trials, seed), lambda *_: None)
