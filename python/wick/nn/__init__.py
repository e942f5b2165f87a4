"""The functions of neural networks, as in torch.nn. Layers are in C only."""

from . import functional as functional
from . import init as init
from . import utils as utils
