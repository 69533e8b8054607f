"""Frozen groups of settings, and how those that a user gives combine with those that a model holds."""

from collections.abc import Mapping
from typing import Any, ClassVar, NamedTuple, Self, dataclass_transform

from streamlearn.errors import SettingsError
from streamlearn.settings.values import Values


class Setting(NamedTuple):
    """The declaration of one setting."""

    default: Any
    values: Values
    help: str = ""  # without it, the setting has no option and no parameter
    metavar: str | None = None
    letter: str | None = None  # its short option, such as -b
    aliases: tuple[str, ...] = ()  # Vowpal Wabbit's names for it
    section: str | None = None  # of --help, if not its group's
    per_run: bool = False  # whether a run may override what its model holds
    tunable: bool = False  # whether `tune --try` can vary it
    changeable: bool = False  # whether --change can give a trained model another value, or add to its list
    in_python: bool = True  # whether estimators take it


def setting(default: Any, values: Values, help: str = "", **details: Any) -> Any:
    """Declare a field of a `Settings` class."""
    return Setting(default, values, help, **details)


def flag(name: str) -> str:
    """The option that gives a setting.

    >>> flag("learning_rate")
    '--learning-rate'
    """
    return "--" + name.replace("_", "-")


@dataclass_transform(kw_only_default=True, frozen_default=True)
class Settings:
    """A group of settings. Each value is checked as it is given, and `complete` checks them together.

    >>> from streamlearn.settings.values import Integer
    >>> class Walk(Settings):
    ...     steps: int = setting(10, Integer(1), "How far.")
    >>> Walk().steps, Walk(steps=3).given
    (10, frozenset({'steps'}))
    >>> Walk(steps=0)
    Traceback (most recent call last):
    streamlearn.errors.SettingsError: --steps: 0 is not a whole number from 1 up
    """

    section: ClassVar[str] = ""
    declared: ClassVar[dict[str, Setting]] = {}

    def __init_subclass__(cls) -> None:
        own = {name: value for name, value in vars(cls).items() if isinstance(value, Setting)}
        inherited = [getattr(base, "declared", {}) for base in cls.__bases__]
        cls.declared = {name: each for base in inherited for name, each in base.items() if name not in own}
        for name, declaration in own.items():
            cls.declared[name] = declaration._replace(section=declaration.section or cls.section)
            setattr(cls, name, declaration.default)

    def __init__(self, **given: Any) -> None:
        for name, value in given.items():
            declaration = self.declared[name]
            if value is None and declaration.default is None:
                vars(self)[name] = None
                continue
            try:
                vars(self)[name] = declaration.values.check(value)
            except ValueError as error:
                raise SettingsError(f"{flag(name)}: {error}") from None

    @classmethod
    def again(cls, name: str) -> Any:
        """One of the group's declarations, for another group that shows it in a place of its own."""
        return cls.declared[name]

    @classmethod
    def with_options(cls) -> dict[str, Setting]:
        """The declarations of those settings that a user can give."""
        return {name: declaration for name, declaration in cls.declared.items() if declaration.help}

    @classmethod
    def parse(cls, written: Mapping[str, Any]) -> Self:
        """The group's settings among those that a user wrote, as text or as Python values. None leaves one out."""
        given = {}
        for name, declaration in cls.declared.items():
            if written.get(name) is not None:
                try:
                    given[name] = declaration.values.parse(written[name])
                except ValueError as error:
                    raise SettingsError(f"{flag(name)}: {error}") from None
        return cls(**given)

    @classmethod
    def restore(cls, stored: Mapping[str, Any]) -> Self:
        """The group from a model file, which must hold every one of its settings."""
        return cls(**{name: stored[name] for name in cls.declared}).complete()

    @property
    def given(self) -> frozenset[str]:
        """The names of the settings that were not left to their defaults."""
        return frozenset(vars(self))

    def to_json(self) -> dict[str, Any]:
        """Every setting by its name, with tuples for lists."""
        return {name: getattr(self, name) for name in self.declared}

    def replace(self, **changes: Any) -> Self:
        """A copy with other values."""
        return type(self)(**vars(self) | changes)

    def without(self, *names: str) -> Self:
        """A copy in which these are left to their defaults."""
        return type(self)(**{name: value for name, value in vars(self).items() if name not in names})

    def complete(self) -> Self:
        """A copy in canonical form, with the defaults that depend on other settings. It refuses a conflict."""
        return self

    def overridden_by(self, asked: "Settings", model_name: str) -> Self:
        """A model's settings for one run. Any that isn't `per_run` may be asked for only as it already is."""
        shared = sorted(asked.given & self.declared.keys())
        overrides = {name: getattr(asked, name) for name in shared if self.declared[name].per_run}
        for name in shared:
            if name not in overrides and not self._agrees(name, getattr(asked, name)):
                held = getattr(self, name)
                was = f"with {flag(name)} {_shown(held)}" if is_set(held) else f"without {flag(name)}"
                wanted = f"{flag(name)} {_shown(getattr(asked, name))}"
                change = "give --change to train, " if self.declared[name].changeable else ""
                raise SettingsError(
                    f"{wanted} conflicts with {model_name}, which was trained {was}. "
                    f"A model holds its settings: leave the option out, {change}or train a new model"
                )
        return self.replace(**overrides).complete() if overrides else self

    def changed_by(self, asked: "Settings") -> Self:
        """A model's settings with those `changeable` ones that are asked for. A list is added to."""
        changes = {}
        for name in asked.changeable() & self.declared.keys():
            held, value = getattr(self, name), getattr(asked, name)
            changes[name] = held + value if isinstance(value, tuple) else value
        return self.replace(**changes).complete()

    def changeable(self) -> set[str]:
        """The names of the given settings that --change applies to."""
        return {name for name in self.given if self.declared[name].changeable}

    def _agrees(self, name: str, value: Any) -> bool:
        try:
            return value == getattr(self, name) or self.replace(**{name: value}).complete() == self
        except SettingsError:
            return False

    def __setattr__(self, name: str, value: Any) -> None:
        raise AttributeError("settings are frozen; use replace")

    def __eq__(self, other: object) -> bool:
        return isinstance(other, type(self)) and self.to_json() == other.to_json()

    def __hash__(self) -> int:
        return hash(tuple(self.to_json().values()))

    def __repr__(self) -> str:
        return f"{type(self).__name__}({', '.join(f'{name}={value!r}' for name, value in vars(self).items())})"


def is_set(value: Any) -> bool:
    """Whether a value says anything. Zero does."""
    return value is not None and value is not False and value not in ("", (), [])


def _shown(value: Any) -> str:
    if isinstance(value, tuple):
        return ",".join(map(_shown, value))
    return "on" if value is True else str(value)
