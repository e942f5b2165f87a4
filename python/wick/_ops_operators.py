"""Python's operators on tensors. Indexing is in _ops_indexing.py."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from ._arguments import Operand, is_operand
from ._generated import ops
from ._ops_data import tensor
from ._tensor import Tensor

_Operator = Callable[[Tensor, Operand], Tensor]


def _binary(operation: Callable[[Any, Any], Tensor], reflected: bool = False) -> _Operator:
    def operator(self: Tensor, other: Operand) -> Any:
        if not is_operand(other):
            # Left to NumPy, the result would be an array, and `x += array` would turn x into one.
            if type(other).__module__ != "numpy":
                return NotImplemented
            other = tensor(other)
        return operation(other, self) if reflected else operation(self, other)

    return operator


__add__ = _binary(ops.add)
__radd__ = _binary(ops.add, reflected=True)
__iadd__ = _binary(ops.add_)
__sub__ = _binary(ops.sub)
__rsub__ = _binary(ops.sub, reflected=True)
__isub__ = _binary(ops.sub_)
__mul__ = _binary(ops.mul)
__rmul__ = _binary(ops.mul, reflected=True)
__imul__ = _binary(ops.mul_)
__truediv__ = _binary(ops.div)
__rtruediv__ = _binary(ops.div, reflected=True)
__itruediv__ = _binary(ops.div_)
__floordiv__ = _binary(ops.floor_divide)
__rfloordiv__ = _binary(ops.floor_divide, reflected=True)
__ifloordiv__ = _binary(ops.floor_divide_)
__mod__ = _binary(ops.remainder)
__rmod__ = _binary(ops.remainder, reflected=True)
__imod__ = _binary(ops.remainder_)
__pow__ = _binary(ops.pow)
__rpow__ = _binary(ops.pow, reflected=True)
__ipow__ = _binary(ops.pow_)
__lshift__ = _binary(ops.bitwise_left_shift)
__rlshift__ = _binary(ops.bitwise_left_shift, reflected=True)
__ilshift__ = _binary(ops.bitwise_left_shift_)
__rshift__ = _binary(ops.bitwise_right_shift)
__rrshift__ = _binary(ops.bitwise_right_shift, reflected=True)
__irshift__ = _binary(ops.bitwise_right_shift_)
__xor__ = _binary(ops.bitwise_xor)
__rxor__ = _binary(ops.bitwise_xor, reflected=True)
__ixor__ = _binary(ops.bitwise_xor_)
__and__ = _binary(ops.bitwise_and)
__rand__ = _binary(ops.bitwise_and, reflected=True)
__iand__ = _binary(ops.bitwise_and_)
__or__ = _binary(ops.bitwise_or)
__ror__ = _binary(ops.bitwise_or, reflected=True)
__ior__ = _binary(ops.bitwise_or_)
__matmul__ = _binary(ops.matmul)

__eq__ = _binary(ops.eq)
__ne__ = _binary(ops.ne)
__lt__ = _binary(ops.lt)
__le__ = _binary(ops.le)
__gt__ = _binary(ops.gt)
__ge__ = _binary(ops.ge)

__neg__ = ops.neg
__abs__ = ops.abs
__invert__ = ops.bitwise_not


def __pos__(self: Tensor) -> Tensor:
    return self


def __contains__(self: Tensor, element: Operand) -> bool:
    return bool(ops.any(ops.eq(self, element)))
