"""What back ends rely on in a graph, beyond the values that it computes."""

from dfc.compiler.ir.graph import Construct, Kind
from dfc.compiler.ir.printing import graph_text
from dfc.dsl import bundled_examples, load, load_text


def graph_of(body, **fixed):
    text = f"const T: u8[4] = [5, 6, 7, 8]\ncipher f(once k: u8, x: u8) -> u8 {{\n{body}\n}}"
    return load_text(text).graph(fixed=fixed)


def kinds(graph):
    return [op.kind.name for op in graph.ops if op.kind not in (Kind.CONST, Kind.INPUT)]


def test_text_form():
    graph = load_text("""const T: u4[2] = [9, 3]
        layer g(x: u4) -> u4 = T[x[3]] <<< 5
        cipher f(once k: u4[1], x: u4) -> u4 {
            require x >= 1, "not zero"
            state s = k[0]
            var c: u4 = 1
            for i in 0..2 {
                c = gfmul(c, 2, 0x13)
                s ^= c
            }
            return g(s) + (2 * 3)
        }""").graph()
    assert graph_text(graph) == (
        "cipher f(once k: u4[1], x: u4) -> u4\n"
        "  # f\n"
        "  %0: u4 = input k[0]\n"
        "  %1: u4 = input x\n"
        "  %2: u4 = state 0\n"
        "  %3: u1 = lt %1, 0x1:u4\n"
        "  %4: u1 = not %3\n"
        "  # f / turn 0 (line 7)\n"
        "  %5: u4 = gfmul 0x13, 0x1:u4, 0x2:u4 (= 0x2)\n"
        "  %6: u4 = xor %2, %5\n"
        "  # f / turn 1 (line 7)\n"
        "  %7: u4 = gfmul 0x13, %5, 0x2:u4 (= 0x4)\n"
        "  %8: u4 = xor %6, %7\n"
        "  # f / g\n"
        "  %9: u1 = slice %8, 0x3:u3\n"
        "  %10: u4 = lookup $0, %9\n"
        "  %11: u4 = rol %10, 0x1:u3\n"
        "  # f\n"
        "  %12: u4 = add %11, 0x6:u4\n"
        '  require %4, "not zero"\n'
        "  state s: first %0, next %8\n"
        "  return %12\n"
        "table $0 = 9 3\n"
    )


def test_nothing_on_data_is_shared_or_simplified():
    graph = graph_of("return ((x ^ 0) + (x ^ 0) <<< 0) as u8")
    assert kinds(graph) == ["XOR", "XOR", "ADD", "ROL"]


def test_known_words_fold_outside_loops():
    assert kinds(graph_of("var c = T[1] * 3\nc += 1\nreturn x ^ c")) == ["XOR"]


def test_every_turn_has_the_same_operations_while_its_words_are_known():
    graph = graph_of("""var (a, b) = T[0..2]
        for i in 0..4 { (a, b) = (T[a as u2] + b, a ^ x) }
        return a""")
    turns = [
        [op for op in graph.ops if op.scope.parent and op.scope.turn == turn and op.args]
        for turn in range(4)
    ]
    assert len({tuple((op.kind, id(op.span)) for op in turn) for turn in turns}) == 1
    assert [op.known for op in turns[0]] == [1, 6, 12, None]


def test_a_word_assigned_in_a_loop_is_carried_too():
    graph = graph_of("var a = x\nfor i in 0..2 { a = i\na += 1 }\nreturn a")
    assert [op.known for op in graph.ops if op.kind is Kind.ADD] == [1, 2]


def test_equal_tables_are_one_object_and_data_is_picked():
    graph = graph_of("return T[x as u2] ^ (T ++ T)[k as u2] ^ [x, 1][k[0]]")
    first, second = (op.attr for op in graph.ops if op.kind is Kind.LOOKUP)
    assert first is second
    assert first == (5, 6, 7, 8)
    assert kinds(graph).count("PICK") == 1


def test_a_fixed_input_leaves_the_signature_and_folds():
    graph = graph_of("return k[0] ? x ^ T[k as u2] : x", k=3)
    assert [port.name for port in graph.signature.inputs] == ["x"]
    assert kinds(graph) == ["XOR"]
    assert [op.attr for op in graph.ops if op.kind is Kind.INPUT] == [(0, 0)]


def test_scopes_nest_and_are_contiguous():
    graph = load(bundled_examples() / "aes.df").graph()
    last_seen, deepest = {}, []
    for value, op in enumerate(graph.ops):
        assert all(arg < value for arg in op.args)
        scope, path = op.scope, []
        while scope:
            assert last_seen.get(scope, value - 1) == value - 1
            last_seen[scope] = value
            path.insert(0, scope.construct)
            scope = scope.parent
        deepest = max(deepest, path, key=len)
    layer, item = Construct.LAYER, Construct.COMPREHENSION
    assert deepest == [Construct.CIPHER, Construct.LOOP, layer, item, layer, item]
