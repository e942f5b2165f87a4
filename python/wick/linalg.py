"""Linear algebra, as in torch.linalg."""

from ._generated.linalg import *  # noqa: F403
