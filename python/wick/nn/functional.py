"""The functions behind layers and losses, as in torch.nn.functional."""

from .._generated.functional import *  # noqa: F403
