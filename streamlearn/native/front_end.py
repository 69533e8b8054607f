"""Numba's pipeline, stopped at LLVM's intermediate form.

Numba would optimize every helper and make machine code of it, each with all the helpers that it calls. None of that
code runs, since a kernel is optimized as a whole, and it took a quarter of the time of compiling.
"""

from types import SimpleNamespace
from typing import Any

from numba.core.codegen import JITCodeLibrary
from numba.core.compiler import Compiler


class _Library(JITCodeLibrary):  # type: ignore[misc]
    def _optimize_functions(self, module: Any) -> None:
        module.data_layout = self._codegen._data_layout

    def _optimize_final_module(self) -> None:
        pass

    def _finalize_final_module(self) -> None:
        self._finalized = True

    @property
    def codegen(self) -> Any:
        """Numba asks for it only to write an environment's address into the machine code."""
        return SimpleNamespace(set_env=lambda name, environment: None)


class FrontEnd(Compiler):  # type: ignore[misc]
    """A `pipeline_class` for functions that are only ever linked into others."""

    def define_pipelines(self) -> Any:
        self.state.library = _Library(self.state.targetctx.codegen(), "kernel")
        return super().define_pipelines()
