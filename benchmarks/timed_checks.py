"""Runs the command, and prints the share of its time that went to the record of files, the profiles and any gate."""

import functools
import sys
import time
from collections.abc import Callable
from typing import Any

from streamlearn.cli.main import dispatch
from streamlearn.jobs.bad_files import BadFiles
from streamlearn.jobs.inspection import Inspection
from streamlearn.jobs.intake import Intake
from streamlearn.profiles.watch import Watch

# The learning thread runs all of these, so their time is added to the run's.
_METHODS = {Intake: ["__init__", "finish"], Inspection: ["add_to_profile", "finish"], Watch: ["add"], BadFiles: ["add"]}
spent: list[float] = []


def timed(method: Callable[..., Any]) -> Callable[..., Any]:
    @functools.wraps(method)
    def call(*arguments: Any, **options: Any) -> Any:
        started = time.perf_counter()
        result = method(*arguments, **options)
        spent.append(time.perf_counter() - started)
        return result

    return call


for kind, names in _METHODS.items():
    for name in names:
        setattr(kind, name, timed(getattr(kind, name)))
started = time.perf_counter()
code = dispatch(sys.argv[1:])
print(sum(spent) / (time.perf_counter() - started))
sys.exit(code)
