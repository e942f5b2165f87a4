"""Tensors and gradients with PyTorch's names, computed by the C library libwick."""

from . import _checkout as _checkout  # first: in a checkout, it writes the binding that the rest imports

# isort: split
from math import e as e
from math import inf as inf
from math import nan as nan
from math import pi as pi

from . import autograd as autograd
from . import linalg as linalg
from . import nn as nn
from . import optim as optim
from . import utils as utils
from ._errors import ArgumentError as ArgumentError
from ._errors import ArgumentTypeError as ArgumentTypeError
from ._errors import AutogradError as AutogradError
from ._errors import DeviceError as DeviceError
from ._errors import DTypeError as DTypeError
from ._errors import Error as Error
from ._errors import OutOfMemoryError as OutOfMemoryError
from ._errors import OutOfRangeError as OutOfRangeError
from ._errors import ShapeError as ShapeError
from ._errors import WickWarning as WickWarning
from ._generated import c as _c
from ._generated.methods import METHODS as _METHODS
from ._generated.top import *  # noqa: F403
from ._generator import Generator as Generator
from ._language_model import LanguageModel as LanguageModel
from ._language_model import Token as Token
from ._modes import enable_grad as enable_grad
from ._modes import get_num_threads as get_num_threads
from ._modes import is_grad_enabled as is_grad_enabled
from ._modes import live_handles as live_handles
from ._modes import no_grad as no_grad
from ._modes import set_grad_enabled as set_grad_enabled
from ._modes import set_num_threads as set_num_threads
from ._modes import strict as strict
from ._tensor import Tensor as Tensor
from ._types import Device as _Device
from ._types import DType as _DType
from ._types import MemoryFormat as _MemoryFormat
from ._types import Size as Size

__version__ = _c.wk_version().decode()

for _name, _method in _METHODS.items():
    setattr(Tensor, _name, _method)

inference_mode = no_grad

device = _Device
dtype = _DType
memory_format = _MemoryFormat

bool = _DType.bool
uint8 = _DType.uint8
uint16 = _DType.uint16
uint32 = _DType.uint32
uint64 = _DType.uint64
int8 = _DType.int8
int16 = short = _DType.int16
int32 = int = _DType.int32
int64 = long = _DType.int64
float8_e4m3fn = _DType.float8_e4m3fn
float8_e5m2 = _DType.float8_e5m2
float16 = half = _DType.float16
bfloat16 = _DType.bfloat16
float32 = float = _DType.float32
float64 = double = _DType.float64
q8_0 = _DType.q8_0
q4_0 = _DType.q4_0
q4_1 = _DType.q4_1
q5_0 = _DType.q5_0
q5_1 = _DType.q5_1
q4_k = _DType.q4_k
q5_k = _DType.q5_k
q6_k = _DType.q6_k

preserve_format = _MemoryFormat.preserve_format
contiguous_format = _MemoryFormat.contiguous_format
channels_last = _MemoryFormat.channels_last
channels_last_3d = _MemoryFormat.channels_last_3d
