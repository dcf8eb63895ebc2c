"""Wrong programs. `@` marks where the caret must point, and the text after `=>` must be said."""

import pytest

from dfc.compiler.errors import CompileError
from dfc.dsl import load_text

IN_A_BODY = r"""
let y = x @// half => a comment starts with `#`
@/* it's a note */ => a comment starts with `#`
let y = x@; => remove the `;`
let y: [u8@; 4] = a => is written `u8[4]`
let y@, z = a => `let (a, b) = …`
let y: u8[2] = @(x, x) => an array is written `[a, b]`
let y: u16[2] = @a => `split(join(…), 16)`
let y = x@“00” => straight double quotes
let y = @'a' => straight double quotes
let y = x @⊕ x => write `^`
let @θ = x => ASCII
let y = 2 @** 3 => no power operator
let y = @!x => `~x`
let y = @0x => not a number
let y = @12u8 => no suffix
let y = @x"abc" => odd number
let y = @x"0g" => `g` is not a hex digit
let y = "ab@é" => `é` is not ASCII
let y = "a@\0" => `\0` is not an escape
let y = "@\x4" => two hex digits
let y = join(@[x[0..4], x]) => `as u8`; to join them as they are, write `(a as u12) << 8
let y = a @++ [block] => widen the narrower
let y = @(x + 1 => never closed
let y = x@) => closes nothing
let y = [x@) => expected `]`
let y = [x @x] => missing before it
let y = x +@ => expected a value
let y = a[1@:2] => `a[i..j]`
let y = a[1@, 2] => `a[i][j]`
let y = a[1..@] => both ends
let y = x as u8@[2] => takes a word type
let y = 1 < 2 @< 3 => cannot be chained
let y = [i for i in a @if i] => no filter
let @state = x => reserved word
let mut @y = x => `var`
let y: @uint8 = x => did you mean `u8`
let y: @u0 = 0 => 1 to 4096 bits
let y: @u4097 = 0 => 1 to 4096 bits
let y: u8[@-1] = 0 => cannot have -1 elements
let y: u8[@x] = 0 => depends on data
while @x { } => `for i in 0..n
retrun @x => did you mean `return`
g(x)@ => a statement is
@const y = 1 => `let`
for i in 0@..=3 { } => leaves out its end
if 1 @= 1 { } => `==`
let y = @bloc => did you mean `block`
let y = @t => did you mean `T`
let y = @revrse(a) => did you mean `reverse`
let y = @g => call it
let y = @T(1) => with brackets
let y = @g(x, x) => takes 1 argument, not 2
let y = @split(x) => split(w, n)
let y = @x(1) => is a local
let y = @a.len => no fields
let y = g(@a) => is `u8`, but this is `u8[4]`
let y = g(@block) => convert with `as u8`
let y = x @^ block => cannot mix `u8` with `u16`
let y = x @+ 256 => 256 does not fit in `u8`
let y = x @& -1 => -1 does not fit
let y = x @< block => cannot mix
let y = x @/ 2 => `int` only
let y = 1 @% 0 => division by zero
let y = 1 @<<< 2 => cannot be rotated
let y = 1 @<< x => shifted by data
let y = x @<< -1 => cannot shift by -1
let y = a @^ a[0..2] => one shape
let y = [a, a, a, a] @^ a => one shape
let y = a @== a => join(a)
let y = a @++ x => `a ++ [x]`
let y = a[0..0] @++ [block] => cannot join
let y = @[x, block] => cannot hold both
let y = @[a, a[0..1]] => lengths must be equal
let y = (x, x) @^ 1 => tuple
let y = @x[0] && 1 => with `&`
let y = @x ? x : x => must be a `u1`
let y = x[0] @? 1 : 0 => one side must be a word
let y = x[0] @? x : block => differ
let y = x[0] ? x : @a[4] => out of range
let y = @a[-1] => numbered 0 to 3
let y = @x[8] => numbered 0 to 7
let y = @a[2..5] => out of range
let y = a[@3..2] => runs backwards
let y = @x[3..3] => at least one bit
let y = @x[x] => `(w >> i)[0]`
let y = @a[x] => needs 256 elements
let y = @[1, 2][x[0]] => only an array of words
let y = @5[0] => has no elements
let y = @(x, x)[0] => unpack it
let y = 0..@x => depends on data
let y: int = @x => depends on data
let y: u8[2] = @a => is `u8[2]`, but this is `u8[4]`
let y = @len(x) => needs an array
let y = @join([1, 2]) => at least one word
let y = @join(a[0..0]) => at least one word
let y = @join([x for i in 0..513]) => past the limit of 4096
let y = @split(x, 3) => must divide 8
let y = @split(5, 1) => needs a word
let y = @gfmul(x, 2, 0x1b) => degree 8
let y = @gfinv(x, 0x101) => irreducible
let y = @gfmul(x, 2, block) => depends on data
let y = @addmod(7 as u8, 1, 7) => below the modulus
let y = @montmul(x, x, 6) => odd modulus
let @x = 1 => already declared
let y = [1 for @x in a] => already declared
let (p, @p) = (1, 2) => already declared
let @(p, q) = a => exactly 2
@x = 1 => work on a copy
@T[0] = 1 => work on a copy
let y = x⏎@y = 1 => `var` in place of `let`
@y = 1 => `var y
@g(x) = 1 => cannot be assigned
var y = x⏎y = @block => `y` is `u8`
var y = 0⏎y ^= @x => `var x: u8 = 0`
var y = a⏎y = @0 => only in a typed declaration
var y = x⏎@y[0] = 1 => bits of a word cannot be assigned
var y = a⏎y[@x[0]] = 1 => index of a write
var y = a⏎y[0..2] = @a => this part of `y` is `u8[2]`
if @x == 0 { } => `c ? a : b`
if 1 { let y = 1 }⏎let z = @y => unknown name `y`
for i in @x { } => runs over an array
for i in a { @i = 1 } => cannot be changed
for i in a { @return x } => must be last
if 1 { @return x } => must be last
@return x => must be last
let y = 1⏎@state s = x => at the top
let y = 1⏎@require x == 1, "one" => at the top
state s = @x => before any block
state @s = 0 => holds words
require @x, "set" => must be a `u1`
@require 1 > 2, "order" => can never hold: order
"""

AT_THE_TOP = r"""
@def f(x) => `layer`
@cypher f(x: u8) -> u8 = x => did you mean `cipher`
@let X = 1 => `const`
layer f(x@) -> u8 = x => expected `:`
layer f(x: u8) @= x => the form is
layer f(x: u8) -> u8 @{ return x => never closed
layer f(x: u8) -> u8 { let y = x @} => without a `return`
layer f(x: u8) -> u16 = @x => the result of `f` is `u16`
layer f(once @x: u8) -> u8 = x => only the inputs of a `cipher`
layer f(x: u8, @x: u8) -> u8 = x => already declared
layer f(x: u8) -> u8 { @state s = x⏎return s } => at the top of a `cipher`
layer f(n: int) -> int = @m => unknown name
layer f(n: int) -> int = n ? @f(n - 1) : 0 => recursive: f -> f
layer f() -> u8 = g()⏎layer g() -> u8 = @f() => f -> g -> f
layer f(n: int) -> u8 = @[1][n]⏎const X = f(1) => in `f`, called at bad.df:2:11
const A = B⏎const B = @A => A -> B -> A
const A = f()⏎layer f() -> int = @A => depends on itself
const A = 1⏎param @A = 2 => already declared, at line 1
const A: u4[2] = @[1, 16] => 16 does not fit
param N = @[1] => is `int`
assert @1 > 2, "too [small]" => assertion failed: too [small]
assert 1, @"open => never closed
cipher @f(once k: u8) -> u8 = k => not `once`
cipher f(n: @int) -> u8 = 0 => only words and arrays
cipher f(x: u8) -> @(u8, u8) = (x, x) => only words and arrays
cipher f(x: u8) -> u8 { state s: u8 = 0⏎return s }⏎const X = @f(1) => has `state`
import @"ase.df" as a => did you mean `aes.df`
import "aes.df" as a with @KEYBITS = 1 => did you mean `KEY_BITS`
import "aes.df" as a⏎const X = a.@SBX => did you mean `SBOX`
import "aes.df" as a⏎const X = @a => is an import
reference @f = "aes" => not a cipher
cipher f(x: u8) -> u8 = x⏎test f(@256) == 0 => does not fit
cipher f(x: u8) -> u8 = x⏎test f(1) == @x"0000" => `u8[2]`
cipher f(x: u8) -> u8 = x⏎test @f() == 0 => takes 1 argument
cipher f(x: u8) -> u8 = x⏎test @g(1) == 0 => unknown name `g`
cipher f(x: u8) -> u8 = x⏎test f(1) == 1, @g(1) == 0 => one session of one cipher
cipher f(x: u8) -> u8 = x⏎test f(1) == 1 with @N = 1 => not a param
cipher f(once k: u8, x: u8) -> u8 = x⏎test f(1, 1) == 1, f(@2, 1) == 1 => cannot change
cipher f(x: u8) -> u8 = x⏎test f(1) == 1, @f(2) => must end with an answer
layer f(x: u8) -> u8 = x⏎test @f(1), f(2) == 2 => tests nothing
layer f(x: u8) -> u8[2] = [x, x]⏎test @f(1) == [1, 2] => at [1] is 0x1, not 0x2
"""

AROUND = """const T: u8[2] = [1, 2]
layer g(v: u8) -> u8 = v
cipher f(x: u8, a: u8[4], block: u16) -> u8 {
BODY
return x
}"""

CASES = [(AROUND, line) for line in IN_A_BODY.strip().split("\n")]
CASES += [("BODY", line) for line in AT_THE_TOP.strip().split("\n")]


@pytest.mark.parametrize(("around", "case"), CASES, ids=[case for _, case in CASES])
def test_error_has_a_place_and_a_way_forward(around, case):
    wrong, said = case.split(" => ")
    before, after = around.replace("BODY", wrong.replace("⏎", "\n")).split("@")
    with pytest.raises(CompileError) as caught:
        load_text(before + after, "bad.df").check()
    error = caught.value
    assert said in f"{error.message}\n{error.hint}"
    lines = before.split("\n")
    assert str(error.span) == f"bad.df:{len(lines)}:{len(lines[-1]) + 1}"


def test_the_whole_report():
    with pytest.raises(CompileError) as caught:
        load_text("const ROUNDS = 10\r\nconst N =\tROUDNS + 1", "round.df")
    assert str(caught.value) == (
        "round.df:2:11: error: unknown name `ROUDNS`\n"
        "  2 | const N = ROUDNS + 1\n"
        "    |           ^^^^^^\n"
        "hint: did you mean `ROUNDS`?"
    )


@pytest.mark.parametrize("text", ["", "# nothing\n", "const A = 1"])
def test_a_file_without_a_cipher_has_no_graph(text):
    with pytest.raises(CompileError, match="declares no `cipher`"):
        load_text(text).graph()


def test_a_quoted_line_cannot_steer_the_terminal():
    with pytest.raises(CompileError) as caught:
        load_text("const A = B # \x1b[2J")
    assert "\x1b" not in str(caught.value)
