"""Holds a cipher and its image to tests, a reference and vector files.

checks    what to check, and the record of what was
gather    the cases, which the interpreter must pass on the way
verify    the image on those cases
"""

from dfc.verification.checks import Checks, Verification

__all__ = ["Checks", "Verification"]
