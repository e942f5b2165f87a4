"""Initialisers, as in torch.nn.init. Each fills a tensor in place and records no gradient."""

from .._generated.init import *  # noqa: F403
