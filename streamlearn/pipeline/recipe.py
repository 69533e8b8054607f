"""From the settings that a user asks for to a pipeline: the header, then the layout, then the model."""

import logging
from collections.abc import Sequence
from typing import NamedTuple

from streamlearn.errors import DataError, SettingsError, quote_some
from streamlearn.features.layout import Layout
from streamlearn.features.names import Names
from streamlearn.models.base import new_model
from streamlearn.pipeline.pipeline import Pipeline
from streamlearn.readers.rows import Rows
from streamlearn.settings.input import Features, Reading, Schema
from streamlearn.settings.learning import CompactSettings, ModelSettings
from streamlearn.settings.lists import FORMATS
from streamlearn.settings.vw_model import VwSettings

_log = logging.getLogger(__name__)


class Recipe(NamedTuple):
    """Settings as they were given. The rest come from the defaults for a new model, or else from the model."""

    schema: Schema
    features: Features
    model: ModelSettings

    def blank_layout(self, rows: Rows) -> Layout:
        """The layout of a new model, before a table's header has given it columns."""
        schema = self.schema.replace(format=rows.format, cells=self.model.cells).complete()
        features = self.features.for_columns() if schema.is_table else self.features
        if not self.model.has_constant:
            features = features.replace(noconstant=True)
        return Layout(schema, features.complete()).with_crosses_named()

    def layout_to_train(self, rows: Rows, reading: Reading) -> Layout:
        """The whole layout of a new model. For a table, this reads the header."""
        layout = self.blank_layout(rows)
        if self.model.needs_labels:
            layout.require_label()
        return rows.completed(layout, reading)

    def adapt(self, stored: Pipeline, rows: Rows) -> Pipeline:
        """A trained pipeline for these rows. A setting that contradicts it is refused."""
        held, name = stored.layout.schema, stored.source
        if held.is_table != FORMATS[rows.format].is_table:
            problem = f"{name} was trained on {held.format} input, whose features differ from those of {rows.format}"
            raise DataError(f"{rows.name} can't be used: {problem}; --format names the input's format")
        # Nothing shows when UTF-8 is being read in a legacy encoding, so the model's is never assumed.
        asked = self.schema.replace(format=rows.format, encoding=self.schema.encoding or "utf-8")
        schema = held.overridden_by(asked, name)
        features = self.features.for_columns() if schema.is_table else self.features
        if features.cross:
            features = features.replace(cross=_as_held(features.cross, stored.layout))
        stored.layout.features.overridden_by(features, name)
        stored.model.settings.overridden_by(self.model, name)
        return stored.replace(layout=stored.layout.with_schema(schema))

    def to_train(
        self, stored: Pipeline | None, rows: Rows, reading: Reading, *, names: bool, change: bool = False
    ) -> Pipeline:
        """A new pipeline, or a `stored` one to continue, whose settings may then `change`.

        With `names`, it begins to keep its features' names.
        """
        if stored is None:
            settings = self.model.complete()
            layout = self.layout_to_train(rows, reading)
            return Pipeline(layout, new_model(settings, layout), Names() if names else None)
        adapted = self.layout_to_continue(stored, rows, change=change)
        layout = adapted
        settings = stored.model.settings
        if change:
            features = self.features.for_columns() if layout.schema.is_table else self.features
            layout = Layout(layout.schema.changed_by(self.schema), layout.features.changed_by(features))
            settings = settings.changed_by(self.model)
        header = rows.header(layout, reading) if reading.has_changing_columns else None
        if header:
            layout = layout.adopting(header)
        if change:
            layout = layout.with_crosses_named()
        model = stored.model
        if layout != adapted or settings != model.settings:
            _check_change(adapted, layout, stored.source)
            model = model.changed(settings, layout)
        kept_names = stored.names or (Names() if names else None)
        return stored.detached("the model").replace(layout=layout, model=model, names=kept_names)

    def layout_to_continue(self, stored: Pipeline, rows: Rows, *, change: bool) -> Layout:
        """A stored layout for these rows, before any `change`. It reads nothing, and refuses a conflict."""
        require_trainable(stored)
        command = stored.model.settings.command
        if command != self.model.command:
            raise SettingsError(f"{stored.source} was made by 'streamlearn {command}', so only that continues it")
        return (self._unchangeable() if change else self).adapt(stored, rows).layout

    def _unchangeable(self) -> "Recipe":
        return Recipe._make(group.without(*group.changeable()) for group in self)


def require_trainable(stored: Pipeline) -> None:
    """Refuse a compact model, and an imported one whose loss is only a guess."""
    settings = stored.model.settings
    if isinstance(settings, CompactSettings):
        raise SettingsError(f"{stored.source} {CompactSettings.refusal}")
    if isinstance(settings, VwSettings) and not settings.is_loss_known:
        raise SettingsError(f"{stored.source} {VwSettings.unknown_loss}")


def _as_held(crosses: tuple[tuple[str, ...], ...], held: Layout) -> Sequence[tuple[str, ...]]:
    """What crosses stand for in a trained model. A glob needn't cover the columns that it adopted later."""
    if not held.schema.is_table:
        return crosses
    adopted, known = set(held.schema.adopted), set(held.features.cross)
    written = {tuple(sorted(names)) for names in crosses}
    return [
        names
        for names in held.named_crosses(crosses)
        if adopted.isdisjoint(names) or names in known or names in written
    ]


def _check_change(old: Layout, new: Layout, name: str) -> None:
    """Refuse another reading of a column whose weights have been learned, and say which columns are new."""
    for column, kind in old.kinds.items():
        if new.kinds.get(column) != kind:
            raise SettingsError(f"{name} has learned the column {column!r}, so --change can't read it otherwise")
    new.check_selection()
    adopted = [column for column in new.kinds if column not in old.kinds]
    if adopted:
        _log.warning(f"{name} adopts the new {'column' if len(adopted) == 1 else 'columns'} {quote_some(adopted)}")
