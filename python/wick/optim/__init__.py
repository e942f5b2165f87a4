"""Optimizers and learning-rate schedules, with PyTorch's names and defaults."""

from . import lr_scheduler as lr_scheduler
from ._algorithms import SGD as SGD
from ._algorithms import Adagrad as Adagrad
from ._algorithms import Adam as Adam
from ._algorithms import AdamW as AdamW
from ._algorithms import Muon as Muon
from ._algorithms import RMSprop as RMSprop
from ._optimizer import Optimizer as Optimizer
