"""The front end: `.df` text to a checked program, and a cipher of it to a graph.

source, layout, parse     bytes to a syntax tree
module                    a file's top-level names under one choice of params
expressions, statements   the tree to closures, with every name resolved
elaborate                 runs the closures; types are checked as values meet
"""

from dfc.dsl.answers import KnownAnswer
from dfc.dsl.builder import LayerCall
from dfc.dsl.module import bundled_examples
from dfc.dsl.program import Program, load, load_text

__all__ = ["KnownAnswer", "LayerCall", "Program", "bundled_examples", "load", "load_text"]
