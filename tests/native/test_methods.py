"""Numba knows a named tuple's compiled methods by their names alone, whichever modules have been imported."""

import collections
import importlib
import inspect
import pkgutil
from typing import NamedTuple

import streamlearn
from streamlearn.native import kernel as kernels


class WithMethod(NamedTuple):
    number: int

    @kernels.inline
    def shared_name(self):
        return 2 * self.number


class WithField(NamedTuple):
    shared_name: int


@kernels.kernel
def add_both(first, second):
    return first.shared_name() + second.shared_name


def test_a_field_may_have_the_name_of_another_class_s_method():
    assert add_both(WithMethod(10), WithField(3)) == 23


def test_methods_of_one_name_take_the_same_parameters():
    for module in pkgutil.walk_packages(streamlearn.__path__, "streamlearn."):
        if module.name != "streamlearn.__main__":
            importlib.import_module(module.name)
    parameters = collections.defaultdict(set)
    for helper in kernels._helpers:
        if "." in helper.__qualname__:
            parameters[helper.__name__].add(tuple(inspect.signature(helper).parameters))
    assert {name: found for name, found in parameters.items() if len(found) > 1} == {}
