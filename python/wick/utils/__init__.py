"""Utilities, as in torch.utils."""

from . import checkpoint as checkpoint
