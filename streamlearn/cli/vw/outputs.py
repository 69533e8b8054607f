"""The files that a VW command line writes. Their endings choose nothing, as in VW."""

import contextlib
import functools
import itertools
from collections.abc import Callable, Sequence

from streamlearn.errors import DataError, SettingsError
from streamlearn.features.names import Names
from streamlearn.files.outputs import Sink, check_writable, is_replaceable, is_stdout, open_output, refuse_overwrite
from streamlearn.files.terminal import write_text
from streamlearn.jobs.vw.audit import Audit
from streamlearn.jobs.vw.flags import VW_VERSION, spelled
from streamlearn.jobs.vw.form import Form, Scored
from streamlearn.jobs.vw.weights import require_linear, weights_of
from streamlearn.pipeline.output import ModelOutput
from streamlearn.pipeline.pipeline import Pipeline
from streamlearn.report.occupants import require_results_or_nothing
from streamlearn.report.vw_model import model_header, write_model
from streamlearn.settings.spelling import write_letters

_READABLE = ("readable_model", "invert_hash")
_TEXTS = ("predictions", "raw_predictions", *_READABLE)


class Outputs:
    """Creating it refuses an output that can't be written, or would replace a file of another sort."""

    def __init__(self, form: Form, inputs: Sequence[str], cache: str | None) -> None:
        self._form = form
        self._line = line = form.line
        self._readable = [name for name in _READABLE if name in line]
        if self._readable or "audit" in line:
            require_linear(form.pipeline)
        needs_names = "invert_hash" in line or (self._readable and form.model.classes and not form.has_rule)
        self.names = (form.pipeline.names or Names()) if needs_names else None
        self._check(inputs, cache)
        self._model = ModelOutput("-f", line["final_regressor"], is_vw=True) if "final_regressor" in line else None
        if self._model and form.pipeline.checksum:
            self._model.continues(form.pipeline)

    def writers(self, files: contextlib.ExitStack) -> list[Callable[[Scored], None]]:
        """Those of -r and -p, whose files are replaced only if `files` closes without an error."""
        texts = {"raw_predictions": self._form.raw_lines, "predictions": self._form.lines}
        by_path: dict[str, list[Callable[[Scored], memoryview]]] = {}
        for name in filter(self._line.__contains__, texts):
            by_path.setdefault("-" if is_stdout(self._line[name]) else self._line[name], []).append(texts[name])
        return [_writer(files.enter_context(open_output(path)), texts) for path, texts in by_path.items()]

    def audit(self, files: contextlib.ExitStack) -> Audit | None:
        if "audit" not in self._line:
            return None
        return Audit(self._form, functools.partial(write_text, files.enter_context(open_output("-"))))

    def save_pass(self, pipeline: Pipeline, number: int) -> None:
        if self._model and "save_per_pass" in self._line and is_replaceable(self._model.path):
            ModelOutput("--save_per_pass", f"{self._model.path}.{number}", is_vw=True).save(pipeline)

    def save(self, pipeline: Pipeline) -> None:
        """Write the model, in each form that is asked for."""
        if self._model:
            expects_rows = "initial_regressor" not in self._line and (self._line.inputs or "no_stdin" not in self._line)
            if self._model.is_taken and expects_rows and not pipeline.model.rows:
                raise DataError(f"no row was learned, so the model in {self._model.path} is not replaced")
            self._model.save(pipeline)
        if not self._readable:
            return
        has_state = "predict_only_model" not in self._line
        weights = weights_of(pipeline, self.names, self._form.order)
        header = model_header(pipeline, VW_VERSION, self._line.get("id", ""), self._options(), has_state=has_state)
        for name in self._readable:
            with open_output(self._line[name]) as sink:
                write_model(sink, header, weights, has_names=name == "invert_hash", has_state=has_state)

    def _options(self) -> list[str]:
        """Those that VW lists in a readable model."""
        features = self._form.pipeline.layout.features
        words = self._line.words(["binary", "link", "named_labels", "oaa"])
        for term in features.interactions:
            words += [{2: "--quadratic", 3: "--cubic"}.get(len(term), "--interactions"), write_letters(term)]
        for name in ("hash", "hash_seed", "ignore", "ignore_linear", "keep"):
            if getattr(features, name) != features.declared[name].default:
                words += [f"--{name}", write_letters(str(getattr(features, name)))]
        return [*words, "--noconstant"] if features.noconstant else words

    def _check(self, inputs: Sequence[str], cache: str | None) -> None:
        line, classes = self._line, self._form.model.classes
        model_in, model_out = line.get("initial_regressor"), line.get("final_regressor")
        refuse_overwrite("the cache", cache, [*inputs, model_in])
        refuse_overwrite("-f", model_out, [*inputs, cache])
        used = [*inputs, cache, model_in, model_out]
        texts = [name for name in _TEXTS if name in line]
        is_stdout_used = "audit" in line or line.get("driver_output") == "stdout"
        if model_out and is_stdout(model_out) and (is_stdout_used or any(is_stdout(line[name]) for name in texts)):
            raise SettingsError("-f writes the model to stdout, so nothing else can use that")
        for name in texts:
            refuse_overwrite(spelled(name), line[name], used)
            require_results_or_nothing(spelled(name), line[name], classes.names if classes else (), is_lines=True)
            check_writable(line[name])
            used.append(line[name])


def _writer(sink: Sink, texts: Sequence[Callable[[Scored], memoryview]]) -> Callable[[Scored], None]:
    """Where -r and -p share an output, their lines alternate."""

    def write_in_turn(scored: Scored) -> None:
        lines = (bytes(text(scored)).splitlines(keepends=True) for text in texts)
        write_text(sink, b"".join(itertools.chain.from_iterable(zip(*lines, strict=True))))

    return write_in_turn if len(texts) > 1 else lambda scored: write_text(sink, texts[0](scored))
