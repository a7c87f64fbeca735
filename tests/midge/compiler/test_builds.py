"""Every build computes what the source says, for hand-picked statements and seeded random expressions."""

import importlib.util
import inspect
import random
import subprocess
import sys
from array import array

import pytest

from midge.board.files import BoardFiles
from midge.board.thumb_machine import ThumbKernels
from midge.compiler.frontend import read_program
from midge.compiler.mpy import compile_module
from midge.compiler.to_cython import cython_module
from midge.errors import BoardError
from tests.oracles import viper
from tests.pico_fixtures import repl_of

EXTREMES = [0, 1, -1, 2, 31, 32, 255, 256, 2**15, 2**16 - 1, 2**30 - 1, 2**30, -(2**30), 2**31 - 1, -(2**31), -77]
WORDS = 16
STATEMENTS = """
def bump(data: ptr32, index: int) -> int:
    data[index] += 3
    return data[index]

def sign(a: int) -> int:
    if a < 0:
        return -1
    if a == 0:
        return 0
    a = 1
    return a

def swapped(a: int, b: int) -> tuple[int, int]:
    return b, a

@viper
def order_of_effects(data: ptr32, a: int, b: int) -> int:
    data[1] = data[0] + bump(data, 0) * data[0]
    data[bump(data, 2) & 3] = data[2]
    data[4] += bump(data, 4)
    if a and bump(data, 5) > b or not bump(data, 6):
        data[7] = bump(data, 8) if b < 0 else bump(data, 9)
    a, b = swapped(a, b)
    a, b = b + sign(a), a
    return a - b

@shared
def mixed(target: ptr32, source: ptr32, a: int, unused: int) -> tuple[int, int]:
    target[1] += source[2] ^ a
    if a < 0:
        return a, source[1]
    a += 0x40000000
    return source[0], a

@shared
def twice_mixed(data: ptr32, a: int) -> int:
    octets = ptr8(data)
    for _ in range(2):
        octets[3], b = mixed(data, data, a, 7)
        a -= b
    return a

@viper
def shared_helpers(data: ptr32, a: int, b: int) -> int:
    for i in range(3):
        a, data[i + 4] = mixed(data, data, twice_mixed(data, b), a)
    return a + twice_mixed(data, 5) - b

@viper
def loops(data: ptr32, a: int, b: int) -> int:
    total, stop = 0, a & 15
    for i in range(stop):
        stop -= 1
        if data[i] & 1:
            continue
        for j in range(i, 0, -3):
            total += j * data[j]
            if total > b:
                break
        i = 99
    for k in unrolled(1, 8, 2):
        total ^= data[k] >> 3
    while bump(data, 0) & 7 and total != 5:
        total *= 3
    return total

@viper
def narrow_elements(data: ptr32, a: int, b: int) -> int:
    octets = ptr8(data)
    halves = ptr16(data)
    octets[5], halves[7] = a, b
    octets[(a & 31) + 20] += b
    data[1] -= 1
    return octets[4] - halves[b & 31] * halves[3] + int(octets[0] < -1) + (halves[9] << 16 >> 16)

@viper
def constant_tests(data: ptr32, a: int, b: int) -> int:
    if 0:
        c = a
    else:
        c = b
    while 0:
        return 7
    if 2 < 1:
        c += 1
    if uint(-1) < uint(1):
        c += 2
    c += 4 if 3 & 4 else sign(0)
    if not 5:
        c += 8
    if 1 < 2 and uint(5) < uint(-1) and not 0:
        data[0] = int(-1 < 1) + int(uint(-1) < uint(1)) + int(uint(-0x40000000) > uint(0x3FFFFFFF))
    if a:
        pass
    else:
        pass
    for _ in unrolled(0):
        c += 1
    data[data[1] & 3] = int(a < b)
    return (c >> 0) + int(uint(c) >> 0) + c // 1 + c % 1 + (1 << (a & 31)) + (-1 >> (b & 31))

@viper
def constant_places(data: ptr32, a: int, b: int) -> int:
    octets = ptr8(data)
    halves = ptr16(data)
    octets[31], octets[32], octets[63] = a, 0x1FF, -1
    halves[30], halves[0] = 0x12345678, b
    data[(a & 3) - 1000 + 1004] = octets[32] + octets[33]
    zero = (a & 1) - 70000
    octets[zero + 70009] = halves[zero + 70001]
    return data[zero + 70002] + halves[31]
"""


def expression(draw, depth):
    if not depth:
        return draw.choice(["a", "b", f"data[{draw.randrange(WORDS)}]", f"({draw.choice(EXTREMES)})"])
    x, y, z = (expression(draw, draw.randrange(depth)) for _ in range(3))
    test = draw.choice(["<", "<=", ">", ">=", "==", "!="])
    return draw.choice(
        [f"({x} {op} {y})" for op in "+-*&|^"]
        + [f"({x} {op} ({y} & 31))" for op in ("<<", ">>")]
        + [f"({x} {op} {2 ** draw.randrange(31)})" for op in ("//", "%")]
        + [f"int(uint({x}) >> {draw.randrange(32)})", f"int({x} {test} {y})", f"int(uint({x}) {test} uint({y}))"]
        + [f"(-{x})", f"(~{x})", f"abs({x})", f"min({x}, {y})", f"max({x}, {y})", f"({x} if {y} {test} {z} else {z})"]
        + [f"data[({x} & 7) + 3]"]
    )


def random_kernel(seed):
    draw = random.Random(seed)
    stores = "".join(f"    data[{index}] = {expression(draw, 4)}\n" for index in range(10))
    return f"@viper\ndef random_{seed}(data: ptr32, a: int, b: int) -> int:\n{stores}    return {expression(draw, 3)}\n"


def block(draw, depth, names, in_loop):
    """Statements whose variables come and go, since the viper build shares their slots."""
    names, lines = list(names), []

    def value():
        return f"({draw.choice(names)} {draw.choice('+-*^')} {expression(draw, draw.randrange(2))})"

    def nested(more=(), in_loop=in_loop):
        return [f"    {line}" for line in block(draw, depth - 1, [*names, *more], in_loop)]

    for _ in range(draw.randrange(2, 5)):
        name = f"v{draw.randrange(8)}"
        match draw.randrange(6 if depth else 3):
            case 0:
                lines += [f"{name} = sign({value()}) + {value()}"]
                names += [name]
            case 1:
                lines += [f"data[{value()} & 15] ^= {value()}"]
            case 2:
                lines += [f"if {value()} & 2:", f"    {draw.choice(['break', 'continue']) if in_loop else 'b += 1'}"]
            case 3:
                lines += [f"if {value()} < {value()}:", *nested(), "else:", *nested()]
            case _:
                lines += [f"for {name} in range({value()} & 3):", *nested([name], in_loop=True)]
    return [*lines, f"a += {' ^ '.join(names)}"]


def random_flow(seed):
    lines = [*block(random.Random(seed), 3, ["a", "b"], in_loop=False), "return a"]
    return "\n    ".join([f"@viper\ndef flow_{seed}(data: ptr32, a: int, b: int) -> int:", *lines]) + "\n"


SOURCE = STATEMENTS + "".join([*map(random_kernel, range(16)), *map(random_flow, range(6))])
_draw = random.Random(0)
CASES = [[_draw.choice([*EXTREMES, _draw.randrange(-(2**31), 2**31)]) for _ in range(WORDS + 2)] for _ in range(24)]


def run_cases(function, cases, pointer=lambda data: data):
    """The board runs this text too."""
    for a, b, *words in cases:
        data = array("i", words)
        result = function(pointer(data), a, b)
        yield [result, list(data)]


@pytest.fixture(scope="module")
def program(tmp_path_factory):
    folder = tmp_path_factory.mktemp("kernels")
    (folder / "examples.py").write_text(SOURCE)
    return read_program(folder)


def assert_right(program, results_of):
    names = viper.load(SOURCE)
    for kernel in program.kernels:
        assert results_of(kernel.name) == list(run_cases(names[kernel.name], CASES, names["ptr32"])), kernel.name


def test_cython(program, tmp_path):
    (tmp_path / "examples.pyx").write_text(cython_module(program))
    extension = "Extension('examples', ['examples.pyx'], extra_compile_args=['-O3', '-g0', '-fno-strict-aliasing'])"
    build = f"from setuptools import Extension, setup; setup(ext_modules=[{extension}])"
    subprocess.run([sys.executable, "-c", build, "build_ext", "-i"], cwd=tmp_path, check=True, capture_output=True)
    spec = importlib.util.spec_from_file_location("examples", next(tmp_path.glob("examples.*.so")))
    module = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    assert_right(program, lambda name: list(run_cases(getattr(module, name), CASES)))


@pytest.mark.parametrize("architecture", ["armv6m", "armv7m", "armv7emsp"])
def test_thumb_code_under_unicorn(program, architecture):
    kernels = ThumbKernels(program, architecture)
    assert_right(program, lambda name: list(run_cases(getattr(kernels, name), CASES)))


@pytest.mark.parametrize("build", ["native", "viper"])
def test_on_the_emulated_pico(program, blank_pico, build):
    with repl_of(blank_pico) as repl:
        module = compile_module(program, "_kernels", build, "armv6m")
        BoardFiles(repl).install({"examples/__init__.mpy": module})
        repl.run(f"import examples\nfrom array import array\ncases = {CASES}\n{inspect.getsource(run_cases)}")
        assert_right(program, lambda name: repl.evaluate(f"list(run_cases(examples.{name}, cases))"))


@pytest.mark.parametrize("index", [-1, 4])
def test_the_virtual_board_faults_just_outside_a_buffer(tmp_path, index):
    (tmp_path / "peek.py").write_text("@viper\ndef peek(data: ptr8, index: int) -> int:\n    return data[index]\n")
    kernels = ThumbKernels(read_program(tmp_path))
    assert [kernels.peek(b"abcd", inside) for inside in (0, 3, 3, 0)] == list(b"adda")
    with pytest.raises(BoardError, match=r"peek .*peek\.py:2.* faulted"):
        [kernels.peek(b"abcd", index) for _ in range(2)]
