"""Vowpal Wabbit's grammar of options."""

import difflib
import re
import string
from collections import deque
from collections.abc import Sequence
from typing import Any

from streamlearn.errors import SettingsError
from streamlearn.jobs.vw.flags import FLAGS, NEAREST, NOT_ABBREVIATIONS, Role, spelled

_BY_LETTER = {flag.letter: name for name, flag in FLAGS.items() if flag.letter}
# A negative number is a value, and so is a negative label's class weight.
_FLAG = re.compile(r"-[^\d.]")


class CommandLine(dict[str, Any]):
    """The value of each flag that was given, by its long name. `inputs` has the data of -d and of the arguments.

    >>> line = CommandLine(["-kc", "-b20", "day.vw", "--loss_f=logistic", "-q", "ab", "ac"])
    >>> line.inputs, line["bit_precision"], line["loss_function"], line["quadratic"], "cache" in line
    (['day.vw'], 20, 'logistic', ['ab', 'ac'], True)
    """

    def __init__(self, words: Sequence[str]) -> None:
        """Refuses all the unsupported flags together."""
        super().__init__()
        self.inputs: list[str] = []
        rest, unsupported, faults = deque(words), [], []
        while rest:
            word = rest.popleft()
            if word == "--":
                self.inputs += rest
                break
            if not _FLAG.match(word):
                self.inputs.append(word)
                continue
            written, name, joined = _split(word, rest)
            if name is None:
                unsupported.append(written)
                continue
            try:
                self._take(name, joined, rest)
            except ValueError as error:
                faults.append(f"{written}: {error}")
        if unsupported:
            raise _refusal(list(dict.fromkeys(unsupported)))
        if faults:
            raise SettingsError(faults[0])
        for name in self.keys() & {"ngram", "skips"}:
            # A letter's last number overrides its earlier ones.
            self[name] = list({text.rstrip(string.digits): text for text in self[name]}.values())
        if self.get("data") and self["data"] not in self.inputs:
            self.inputs.insert(0, self["data"])

    @property
    def learns(self) -> bool:
        return "testonly" not in self and "noop" not in self

    def of_role(self, role: Role) -> list[str]:
        """The names of the given flags that have this role."""
        return [name for name in self if FLAGS[name].role is role]

    def words(self, names: Sequence[str]) -> list[str]:
        """Those of these flags that were given, written out.

        >>> CommandLine(["-q", "ab", "ac", "--binary"]).words(["quadratic", "oaa", "binary"])
        ['-q', 'ab', '-q', 'ac', '--binary']
        """
        words = []
        for name in filter(self.__contains__, names):
            for value in self[name] if FLAGS[name].is_list else [self[name]]:
                words += [spelled(name), str(value)] if FLAGS[name].values else [spelled(name)]
        return words

    def kept_words(self) -> tuple[str, ...]:
        """The flags for a model to keep."""
        return tuple(self.words([name for name, flag in FLAGS.items() if flag.is_kept]))

    def recall(self, words: Sequence[str], model_name: str) -> None:
        """Add the flags that a model has kept. The command line may change any but those that fix the classes."""
        for name, value in CommandLine(words).items():
            if FLAGS[name].is_kept and self.setdefault(name, value) != value and name not in ("link", "id"):
                raise SettingsError(f"--{name} {self[name]} conflicts with {model_name}, which has --{name} {value}")

    def _take(self, name: str, joined: str | None, rest: deque[str]) -> None:
        flag = FLAGS[name]
        if flag.values is None:
            if joined is not None:
                raise ValueError("it takes no value")
            self[name] = True
            return
        if joined is None and (not rest or (_FLAG.match(rest[0]) and not flag.is_list)):
            raise ValueError("it needs a value")
        value = flag.values.parse(rest.popleft() if joined is None else joined)
        if not flag.is_list:
            if self.setdefault(name, value) != value:
                raise ValueError(f"it is given twice, as {self[name]!r} and {value!r}")
            return
        self.setdefault(name, []).append(value)
        while rest and not _FLAG.match(rest[0]):
            self[name].append(flag.values.parse(rest.popleft()))


def _split(word: str, rest: deque[str]) -> tuple[str, str | None, str | None]:
    """A flag as it was written, its name if it is supported, and any value that is joined to it."""
    if word.startswith("--"):
        written, equals, joined = word.partition("=")
        return written, _long_name(written), joined if equals else None
    name, joined = _BY_LETTER.get(word[1]), word[2:]
    if joined and name and FLAGS[name].values is None:
        # A cluster of letters, such as -kc.
        rest.appendleft(f"-{joined}")
        joined = ""
    return word[:2], name, joined or None


def _long_name(written: str) -> str | None:
    name = written[2:].replace("-", "_")
    if name in FLAGS:
        return name
    longer = [each for each in FLAGS if each.startswith(name)]
    return longer[0] if len(longer) == 1 and name not in NOT_ABBREVIATIONS else None


def _refusal(flags: Sequence[str]) -> SettingsError:
    lines = [f"'streamlearn vw' doesn't support {', '.join(flags)}; its --help lists the flags that it takes."]
    for flag in flags:
        nearest = [instead for names, instead in NEAREST.items() if flag in names.split()]
        misspelt = difflib.get_close_matches(flag[2:], FLAGS, 1, 0.85)
        if nearest:
            lines.append(f"The nearest to {flag} is {nearest[0]}.")
        elif misspelt and flag[2:] not in NOT_ABBREVIATIONS:
            lines.append(f"For {flag}, did you mean --{misspelt[0]}?")
    return SettingsError("\n".join(lines))
