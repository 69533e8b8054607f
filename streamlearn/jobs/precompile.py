"""Compiles the kernels ahead of their use, by running every kind of job on a few rows."""

import contextlib
import dataclasses
import itertools
import logging
import tempfile
from collections.abc import Iterator
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet

from streamlearn.errors import SettingsError
from streamlearn.files.sources import Source
from streamlearn.jobs.compact import compact
from streamlearn.jobs.evaluate import evaluate
from streamlearn.jobs.judging.subjects import Judging
from streamlearn.jobs.learn import learn
from streamlearn.jobs.local import LocalRunner
from streamlearn.jobs.predict import Presentation, predict
from streamlearn.jobs.runner import Training
from streamlearn.jobs.search.crosses import search_crosses
from streamlearn.jobs.vw.command_line import CommandLine
from streamlearn.jobs.vw.forms import form_of
from streamlearn.jobs.vw.rule import blank_pipeline
from streamlearn.models.deep.columns import SURVEY_ROWS
from streamlearn.models.scratch import Scratch
from streamlearn.native.cache import cache_folder, writable_folder
from streamlearn.pipeline.pipeline import Pipeline
from streamlearn.pipeline.recipe import Recipe
from streamlearn.pipeline.storage import put_together, take_apart
from streamlearn.readers.formats import reader_of
from streamlearn.readers.rows import Files
from streamlearn.readers.tables.arrow import LEAST_LOOKUP_ROWS
from streamlearn.settings.input import Features, Reading, Schema
from streamlearn.settings.learning import Learning, Plan
from streamlearn.settings.lists import FORMATS
from streamlearn.settings.models import BayesSettings, NeighborSettings

_log = logging.getLogger(__name__)


def precompile(learning: Learning) -> None:
    """Compile every reader, feature option and command, and the learner that these settings choose."""
    writable_folder()
    # The race's side models are linear whatever the model is, so leaving the rate out compiles both.
    learning = learning.complete().without("classes", "learning_rate")
    learning = learning.replace(bits=4, batch_size=1 + (learning.batch_size != 1))
    with tempfile.TemporaryDirectory() as name, _without_messages():
        folder = Path(name)
        lines, *others = _write_inputs(folder)
        for settings in (learning, BayesSettings(), NeighborSettings()):
            recipe = Recipe(Schema(), Features(), settings)
            pipeline = _train(recipe, lines, names=settings is learning)
            _predict(pipeline, lines, folder)
            evaluate(Judging.of_model(pipeline, recipe, lines, None), lines, Reading(), [])
            pipeline.model.parameters()
        every_stage = Features(bin=("",), ngram=("2",), interactions=("  ",), ignore="b")
        _train(Recipe(Schema(positive="1"), every_stage, Learning()), lines)
        _compile_for_numbers(learning, folder)
        _compile_for_vw(lines)
        _compile_for_analyses(learning, folder)
        for rows in others:
            is_table = FORMATS[rows.format].is_table
            for settings in (Learning(), BayesSettings(kind="mixed")) if is_table else (Learning(),):
                _train(Recipe(Schema(label="y" if is_table else None), Features(), settings), rows)
    _log.info(f"kernels are ready in {cache_folder()}")


def _compile_for_numbers(learning: Learning, folder: Path) -> None:
    """Some learners centre a table's numbers, or limit them to those seen."""
    (folder / "seen.csv").write_text("y,x,z\n1,2,3\n0,3,4\n")
    (folder / "beyond.csv").write_text("x,z\n9,9\n")
    seen, beyond = (Files([Source(str(folder / name))], ["csv"]) for name in ("seen.csv", "beyond.csv"))
    pipeline = _train(Recipe(Schema(label="y", numeric=("z",)), Features(), learning), seen)
    _predict(pipeline, beyond, folder)
    with contextlib.suppress(SettingsError):
        _predict(pipeline, beyond, folder, reasons=1)


def _compile_for_analyses(learning: Learning, folder: Path) -> None:
    """Slices, groups, importance, reasons, compact models and the search for crosses, where the learner has them."""
    cells = list(itertools.product((0, 1), (0, 1))) * 100
    (folder / "xor.vw").write_text("".join(f"{x ^ z} 'tag |x x{x} |z z{z}\n" for x, z in cells))
    (folder / "xor.csv").write_text("y,x,z,time\n" + "".join(f"{x ^ z},{x},{z},2024-01-01 1{x}:00\n" for x, z in cells))
    for ending, schema, by in (("vw", Schema(), "x"), ("csv", Schema(label="y"), "time")):
        rows = Files([Source(str(folder / f"xor.{ending}"))], [ending])
        recipe = Recipe(schema, Features(), learning)
        pipeline = _train(recipe, rows)
        judging = Judging.of_model(pipeline, recipe, rows, by)
        evaluate(dataclasses.replace(judging, importance=True), rows, Reading(), [])
        with contextlib.suppress(SettingsError):
            evaluate(judging.grouped_by("z"), rows, Reading(), [])
        with contextlib.suppress(SettingsError):
            _predict(pipeline, rows, folder, reasons=1)
        with contextlib.suppress(SettingsError):
            _predict(compact(pipeline, keeps_names=False), rows, folder)
        with contextlib.suppress(SettingsError), contextlib.ExitStack() as files:
            search_crosses(recipe, {}, Training(rows, Reading(), Plan()), LocalRunner(files), files, names=False)


def _predict(pipeline: Pipeline, rows: Files, folder: Path, reasons: int = 0) -> None:
    predict(pipeline, rows, Reading(), Presentation(reasons=reasons), str(folder / "predictions"))


def _compile_for_vw(lines: Files) -> None:
    """`streamlearn vw` has digits of its own, and may learn by VW's rule."""
    line = CommandLine([])
    form = form_of(line, blank_pipeline(line))
    for batch in lines.batches(form.pipeline.layout, form.target, Reading()):
        form.model.learn(batch, Scratch())
        form.lines(form.scored(batch, form.score(batch, Scratch())))


def _train(recipe: Recipe, rows: Files, *, names: bool = False) -> Pipeline:
    """Train, save and load."""
    pipeline = recipe.to_train(None, rows, Reading(), names=names)
    training = Training(rows, Reading(), Plan(shuffle=True))
    with contextlib.ExitStack() as files:
        learn([pipeline], training, LocalRunner(files))
    return put_together(*take_apart(pipeline), "the model")


def _write_inputs(folder: Path) -> list[Files]:
    """A file of each format, with VW's first, and then those whose cells have kernels of their own."""
    for name in FORMATS:
        # A deep model has a network only once it has surveyed some lines.
        (folder / f"rows.{name}").write_bytes(reader_of(name).example([[1, 2], [0, 3]] * SURVEY_ROWS))
    (folder / "quoted.csv").write_text('y,x\n1,"a\xa0b"\n0,\n', "utf-8")
    text = pa.array(["a", None] * LEAST_LOOKUP_ROWS)
    numbers = [1, 0] * LEAST_LOOKUP_ROWS
    table = pa.table({"y": numbers, "x": text, "category": text.dictionary_encode(), "count": numbers})
    pa.parquet.write_table(table, folder / "repeats.parquet")
    names = [*(f"rows.{name}" for name in FORMATS), "quoted.csv", "repeats.parquet"]
    return [Files([Source(str(folder / name))], [name.partition(".")[2]]) for name in names]


@contextlib.contextmanager
def _without_messages() -> Iterator[None]:
    messages = logging.getLogger("streamlearn.jobs")
    messages.setLevel(logging.ERROR)
    try:
        yield
    finally:
        messages.setLevel(logging.NOTSET)
