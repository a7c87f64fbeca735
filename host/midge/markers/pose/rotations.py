"""Vectors and unit quaternions (w, x, y, z) as tuples, which Numba keeps in registers."""

import math

from midge.jit import step

Vector = tuple[float, float, float]
Quaternion = tuple[float, float, float, float]


@step
def plus(a: Vector, b: Vector, times: float) -> Vector:
    return a[0] + times * b[0], a[1] + times * b[1], a[2] + times * b[2]


@step
def dot(a: Vector, b: Vector) -> float:
    return a[0] * b[0] + a[1] * b[1] + a[2] * b[2]


@step
def cross(a: Vector, b: Vector) -> Vector:
    return a[1] * b[2] - a[2] * b[1], a[2] * b[0] - a[0] * b[2], a[0] * b[1] - a[1] * b[0]


@step
def unit(a: Vector) -> Vector:
    return plus((0.0, 0.0, 0.0), a, 1 / math.sqrt(dot(a, a)))


@step
def rotate(q: Quaternion, a: Vector) -> Vector:
    axis = (q[1], q[2], q[3])
    side = cross(axis, a)
    return plus(plus(a, side, 2 * q[0]), cross(axis, side), 2.0)


@step
def inverse(q: Quaternion) -> Quaternion:
    return q[0], -q[1], -q[2], -q[3]


@step
def compose(second: Quaternion, first: Quaternion) -> Quaternion:
    a, b = (second[1], second[2], second[3]), (first[1], first[2], first[3])
    x, y, z = plus(plus(cross(a, b), b, second[0]), a, first[0])
    return second[0] * first[0] - dot(a, b), x, y, z


@step
def normalised(w: float, x: float, y: float, z: float) -> Quaternion:
    scale = math.copysign(1 / math.sqrt(w * w + x * x + y * y + z * z), w)
    return w * scale, x * scale, y * scale, z * scale


@step
def from_axes(x: Vector, y: Vector) -> Quaternion:
    """The rotation that takes the x and y axes to these. Shepperd's method: it starts from the largest component."""
    z = cross(x, y)
    trace = x[0] + y[1] + z[2]
    largest = max(trace, x[0], y[1], z[2])
    if largest == trace:
        return normalised(1 + trace, y[2] - z[1], z[0] - x[2], x[1] - y[0])
    if largest == x[0]:
        return normalised(y[2] - z[1], 1 + 2 * x[0] - trace, x[1] + y[0], z[0] + x[2])
    if largest == y[1]:
        return normalised(z[0] - x[2], x[1] + y[0], 1 + 2 * y[1] - trace, y[2] + z[1])
    return normalised(x[1] - y[0], z[0] + x[2], y[2] + z[1], 1 + 2 * z[2] - trace)
