"""Neural networks. So far Python has their functions only."""

from . import functional as functional
from . import init as init
from . import utils as utils
