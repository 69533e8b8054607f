"""The optimizers that a gradient model's settings choose."""

from streamlearn.optimizers.minibatch import Minibatch
from streamlearn.optimizers.protocol import Method, Optimizer
from streamlearn.settings.learning import Learning
from streamlearn.settings.lists import OPTIMIZERS


def method_of(settings: Learning) -> Method:
    """What --optimizer names."""
    method: Method = OPTIMIZERS[settings.optimizer].load()
    return method


def weight_optimizer(settings: Learning) -> Optimizer:
    """The optimizer of the weights, with any penalties and batches."""
    return _batched(method_of(settings).for_weights(settings), settings)


def factor_optimizer(settings: Learning) -> Optimizer:
    """The optimizer of the factors, with any batches."""
    return _batched(method_of(settings).for_factors(settings), settings)


def _batched(optimizer: Optimizer, settings: Learning) -> Optimizer:
    return optimizer if settings.batch_size == 1 else Minibatch(optimizer)
