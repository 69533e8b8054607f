"""A scorer of exports that follows docs/export.md, takes its patterns from that page, and uses nothing of ours."""

import calendar
import datetime
import itertools
import math
import re
import struct
import unicodedata
from pathlib import Path
from typing import NamedTuple

import mmh3
import numpy as np

_, _PATTERN_BLOCK, _GAP_BLOCK = (Path(__file__).parents[2] / "docs/export.md").read_text("utf-8").split("```text\n")
PATTERNS = {}
for _line in _PATTERN_BLOCK.split("```")[0].splitlines():
    _name, _pattern = _line.split(None, 1)
    _pattern = re.sub(r"\\k<(\w+)>", r"(?P=\1)", re.sub(r"\(\?<(?=\w)", "(?P<", _pattern))
    for _earlier, _its_pattern in PATTERNS.items():
        _pattern = _pattern.replace(_earlier, f"(?:{_its_pattern})")
    PATTERNS[_name] = _pattern
NOT_LETTERS = [[int(end, 16) for end in span.split("-")] for span in _GAP_BLOCK.split("```")[0].split()]
MONTHS = [name.lower() for name in calendar.month_name[1:]]
BLANKS = "".join(map(chr, range(0x21)))


class Feature(NamedTuple):
    hash: int
    value: float = 1.0
    namespace: str | None = None
    paired: bool = True
    # For step 4: the number that it is a part of, or whether its value is to be centred.
    number: float | None = None
    centred: bool = False

    @property
    def letter(self):
        return None if self.namespace is None else chr((self.namespace or " ").encode()[0])


def matches(names, text):
    return re.fullmatch("".join(PATTERNS[name] for name in names.split()), text, re.ASCII | re.DOTALL)


def murmur(content, seed):
    return mmh3.hash(content.encode() if isinstance(content, str) else content, seed, signed=False)


def mark(number, kind, seed):
    return murmur(struct.pack("<qi", number, kind), seed)


def float32(number):
    with np.errstate(over="ignore"):
        return float(np.float32(number))


def bin_of(number, bits):
    return int(np.float32(float32(number) + 0.0).view(np.uint32)) >> (23 - bits)


def line_features(settings, line):
    def name(text, seed):
        if settings["hash"] == "all":
            return murmur(text, seed)
        text = text.strip(BLANKS)
        return (int(text or 0) + seed) % 2**32 if re.fullmatch("[0-9]*", text) else murmur(text, seed)

    for section in line.split("|")[1:]:
        head, *tokens = re.split("[ \t]", section)
        namespace, _, weight = head.partition(":")
        seed = (name if namespace else murmur)(namespace, settings["hash_seed"])
        weight, anonymous = float32(weight or 1), itertools.count()
        for first, colon, rest in (token.partition(":") for token in tokens if token):
            if colon and not matches("DECIMAL", rest):
                hashed, value = name(rest, name(first, seed)), 1.0
            elif not weight:
                continue
            else:
                hashed = name(first, seed) if first else (seed + next(anonymous)) % 2**32
                value = float32(weight * float32(rest or 1))
            if namespace in settings["bin"]:
                yield Feature(mark(bin_of(value, 0), 1, hashed), 1.0, namespace)
            elif value:
                yield Feature(hashed, value, namespace)


def normalized(text):
    if not re.search("[\u0300-\u037f\u1100-\u11ff\u3080-\u30bf\uff00-\uff3f\xa0]", text):
        return text
    plainer = {0xA0: " ", 0xFF0E: "."} | {0xFF10 + digit: str(digit) for digit in range(10)}
    new = unicodedata.normalize("NFC", text).translate(plainer)
    return text if len(text.encode()) < len(new.encode()) else new


def swapped(settings, text):
    return text.translate(str.maketrans(",.", ".,")) if settings["decimal"] == "," else text


def amount_of(settings, text):
    found = matches("AMOUNT", text)
    if not found or (settings["plain_cells"] and not re.fullmatch("[-+]?[0-9,.]*", text)):
        return None
    unit, groups, fraction = found["before"] or found["after"], found["groups"] or "", found["fraction"] or ""
    digits = re.sub("[^0-9]", "", found["digits"]) + fraction
    if (
        not digits
        or bool(found["open"]) != bool(found["close"])
        or (found["before"] and (found["after"] or found["pad"]))
    ):
        return None
    if not (unit or groups or text[0] == "\u2212" or (found["open"] and fraction)):
        return None
    is_dollars = settings["decimal"] == "." and found["before"] not in (None, "\u20ac")
    if "," in groups and not (settings["thousands"] or fraction or (unit and len(groups) >= 8) or is_dollars):
        return None
    is_negative = found["open"] or {found["sign"], found["later"]} & {"-", "\u2212"}
    return float(digits) / (100 if found["after"] == "%" else 1) * (-1 if is_negative else 1)


def number_of(settings, text, has_amounts=True):
    """An int if it is whole."""
    text = swapped(settings, text)
    if matches("WHOLE", text):
        return int(text)
    number = float(text) if matches("FRACTION", text) else amount_of(settings, text) if has_amounts else None
    if number is None:
        return None
    return int(number) if number.is_integer() and abs(number) < 1e18 else number


def date_of(settings, form, found):
    day, month, year = found["day"], found["month"], found["year"]
    if form == 6 and settings["date_order"] == "mdy":
        day, month = month, day
    is_pointed = found.groupdict().get("mark") == "." and 1 in (len(day), len(month))
    if is_pointed and (len(year) == 2 or (form in (1, 3) and not found["hour"])):
        return None
    if month.isalpha():
        month = next((at + 1 for at, name in enumerate(MONTHS) if name.startswith(month.lower())), 0)
    if not (1 <= int(month) <= 12 and 1 <= int(day) <= 31):
        return None
    year = int(year) + (0 if len(year) == 4 else 1900 if int(year) >= 69 else 2000)
    # The calendar repeats every 400 years, and Python's has no year 0.
    days = (datetime.date(2000 + year % 400, int(month), 1) - datetime.date(1970, 1, 1)).days
    return 86400 * (days + (year // 400 - 5) * 146097 + int(day) - 1)


def clock_of(found):
    packed = found["packed"] or ""
    hour = int(found["hour"])
    minute, second = int(found["minute"] or packed[:2] or 0), int(found["second"] or packed[2:] or 0)
    if hour > 24 or minute > 59 or second > 60 or (len(found["hour"]) == 1 and not (found["colon"] or found["half"])):
        return None
    if found["half"]:
        if not 1 <= hour <= 12:
            return None
        hour = hour % 12 + 12 * (found["half"].lower() == "pm")
    hours, _, minutes = (found["offset"] or "").partition(":")
    hours, minutes = divmod(int(hours), 100) if len(hours) > 2 else (int(hours or 0), int(minutes or 0))
    offset = 3600 * (hours % 100) + 60 * (minutes % 100)
    return 3600 * hour + 60 * minute + second - (offset if found["east"] == "+" else -offset)


def seconds_of(settings, text, has_local=True):
    is_iso = re.fullmatch(r"\d{4}[-/]\d\d[-/]\d\d([ T]\d\d:\d\d[:.\d]* ?(Z|UTC|[-+][:\d]+)?)?", text)
    forms = [1] * bool(is_iso) if settings["plain_cells"] else [1, 2, 3, 4, 5]
    for form in forms + [6] * bool(settings["date_order"] and has_local):
        if found := matches(f"DATE{form} TIME", text):
            date, clock = date_of(settings, form, found), clock_of(found) if found["hour"] else 0
            return None if date is None or clock is None else date + clock
    return None


def words_of(settings, text):
    def letter(character):
        code, lower = ord(character), character.lower()
        if code < 128:
            return lower if character.isalnum() or character == "_" else " "
        if settings["plain_cells"]:
            return character
        if any(span[0] <= code <= span[-1] for span in NOT_LETTERS):
            return " "
        is_cased = 0xC0 <= code <= 0x556 or 0x1E00 <= code <= 0x1FFC
        return lower if is_cased and len(lower) == 1 and len(lower.encode()) == len(character.encode()) else character

    return [word[:256] for word in "".join(map(letter, text)).encode().split(b" ") if word]


def number_features(number, seed, is_fine):
    is_whole = isinstance(number, int)
    yield Feature(mark(bin_of(number, 0), 1, seed), paired=not is_fine, number=number)
    if is_whole:
        yield Feature(mark(number, 2, seed), number=number)
    for bits, kind, least in [(3, 11, 16), (6, 12, 128), (9, 13, 1024)] * is_fine:
        if not is_whole or abs(number) >= least:
            yield Feature(mark(bin_of(number, bits), kind, seed), paired=bits == 3, number=number)


def cell_features(settings, rule, seed, cell, position=None):
    is_fine, is_plain = settings["cells"] == "fine", settings["plain_cells"]
    if isinstance(cell, list):
        rule = "categorical" if rule in ("automatic", "split") else rule
        return [each for at, item in enumerate(cell) for each in cell_features(settings, rule, seed, item, at)]
    text = cell or ""
    text = text if is_plain or rule in ("categorical", "split") else normalized(text)
    text = text if rule == "text" else text.strip(BLANKS)
    missing = [Feature(mark(0, 14, seed))] * (is_fine and position is None and rule not in ("text", "split"))
    if rule == "categorical" and not is_plain:
        hashed = mark(int(text), 2, seed) if matches("INTEGER", text) else murmur(text, seed)
        return missing if text in ("", "\\N") else [Feature(hashed)]
    if matches("MISSING", text):
        return missing
    if rule == "text":
        return [Feature(murmur(word, seed)) for word in words_of(settings, text)]
    if rule == "split" or (rule == "numeric" and text[0] in "[{"):
        return cell_features(settings, rule, seed, re.findall(PATTERNS["ITEM"], text))
    truth = 1 if matches("TRUE", text) else 0 if matches("FALSE", text) else None
    truth = None if is_plain and len(text) == 1 else truth
    number = number_of(settings, text, rule != "categorical")
    if rule in ("numeric", "bin"):
        number = float(truth if truth is not None else swapped(settings, text) if number is None else number)
        if rule == "bin":
            return list(number_features(number, seed, is_fine))
        is_centred = is_fine and position is None
        feature = Feature(mark(position or 0, 8, seed), float32(number), centred=is_centred)
        return [feature] if feature.value or is_centred else []
    if truth is not None:
        return [Feature(mark(truth, 5, seed))]
    if number is not None and rule == "categorical":
        bits = struct.unpack("<q", struct.pack("<d", number))[0]
        return [Feature(mark(number, 2, seed) if isinstance(number, int) else mark(bits + 2048 >> 12, 6, seed))]
    if number is not None:
        return list(number_features(number, seed, is_fine))
    seconds = seconds_of(settings, text, rule != "categorical")
    if seconds is None:
        return [Feature(murmur(text, seed))]
    if rule == "categorical":
        return [Feature(mark(seconds, 7, seed))]
    weekday = (datetime.date(1970, 1, 1).weekday() + seconds // 86400) % 7
    return [Feature(mark(seconds // 3600 % 24, 3, seed)), Feature(mark(weekday, 4, seed))]


def table_features(info, cells):
    settings = info["settings"]
    for column in info["feature_columns"]:
        name = column["name"]
        cell = cells[name] or [] if name in settings["lists"] else cells[name]
        found = cell_features(settings, column["rule"], murmur(name, settings["hash_seed"]), cell)
        yield from (feature._replace(namespace=name) for feature in found)


def ngrams(info, features):
    def setting(name, letter, default):
        numbers = {re.sub("[0-9]", "", each): int(re.sub("[^0-9]", "", each)) for each in info["settings"][name]}
        return numbers.get(letter, numbers.get("", default))

    if "feature_columns" in info:
        texts = [column["name"] for column in info["feature_columns"] if column["rule"] == "text"]
        sequences = [[each for each in features if each.namespace == name] for name in texts]
    else:
        letters = sorted({each.letter for each in features})
        sequences = [[each for each in features if each.letter == letter] for letter in letters]
    for sequence in filter(None, sequences):
        longest, skips = setting("ngram", sequence[0].letter, 1), setting("skips", sequence[0].letter, 0)
        for later in range(1, longest):
            for distances in itertools.combinations(range(1, later + skips + 1), later):
                for first in range(len(sequence) - distances[-1]):
                    hashed = sequence[first].hash
                    for distance in distances:
                        hashed = (hashed * 27942141 + sequence[first + distance].hash) % 2**32
                    yield Feature(hashed, 1.0, sequence[first].namespace)


def letter_terms(interactions, features):
    letters = sorted({each.letter for each in features if " " <= each.letter <= "~"})
    filled = []
    for term in interactions:
        for choice in itertools.combinations_with_replacement(letters, term.count(":")):
            fills = iter(choice[::-1] if len(choice) >= 3 else choice)
            filled.append("".join(next(fills) if letter == ":" else letter for letter in term))
    firsts = {"".join(sorted(term)): term for term in sorted(filled, reverse=True)}
    return [ordered if len(set(term)) < len(term) else term for ordered, term in firsts.items()]


def crosses(settings, features):
    members = [each for each in features if each.paired and each.value]
    terms = [("letter", term) for term in letter_terms(settings["interactions"], features)]
    for key, term in terms + [("namespace", names) for names in settings["cross"]]:
        groups = [[at for at, each in enumerate(members) if getattr(each, key) == name] for name in term]
        for choice in itertools.product(*groups):
            if any(term[at] == term[at - 1] and choice[at] < choice[at - 1] for at in range(1, len(term))):
                continue
            hashed = 0
            for at in choice[:-1]:
                hashed = (hashed ^ members[at].hash) * 16777619 % 2**32
            yield Feature(hashed ^ members[choice[-1]].hash, math.prod(members[at].value for at in choice))


def features_of(info, given):
    """Steps 1 to 3, for a line or for a table's cells by name."""
    settings = info["settings"]
    features = list(line_features(settings, given) if isinstance(given, str) else table_features(info, given))
    features = [each for each in features if each.letter not in settings["ignore"]]
    features = [each for each in features if not settings["keep"] or each.letter in settings["keep"]]
    features += list(ngrams(info, features))
    own = [each for each in features if each.letter not in settings["ignore_linear"]]
    return own + list(crosses(settings, features)) + [Feature(11650396, paired=False)] * (not settings["noconstant"])


def centred(feature, facts):
    if "centre" not in facts:
        return feature._replace(value=0.0)
    for growth, name in enumerate(("low_sentinel", "high_sentinel"), 1):
        if feature.value == facts.get(name):
            return feature._replace(hash=feature.hash + growth, value=1.0)
    distance = feature.value - facts["centre"]
    if not facts["spread"]:
        return feature._replace(value=np.sign(distance))
    reach = 4 if facts["count"] < 32 else math.inf
    return feature._replace(value=np.clip(distance / facts["spread"], -reach, reach))


def within_ranges(info, features):
    for feature in features:
        facts = info.get("numbers", {}).get(feature.namespace, {})
        if feature.centred:
            yield centred(feature, facts)
        elif feature.number is None or not facts or facts["lowest"] <= float32(feature.number) <= facts["highest"]:
            yield feature
        elif feature.hash == mark(
            bin_of(feature.number, 0), 1, murmur(feature.namespace, info["settings"]["hash_seed"])
        ):
            end = facts["lowest_features" if float32(feature.number) < facts["lowest"] else "highest_features"]
            yield from (Feature(each["hash"], 1.0, feature.namespace, each["paired"]) for each in end)


def field_of(info, feature):
    if "feature_columns" in info:
        return next(column["field"] for column in info["feature_columns"] if column["name"] == feature.namespace)
    return f"{murmur(feature.namespace, 0) & 0xFFFFFF00 | 0x100 | ord(feature.letter):08x}"


def scores_of(info, rows, given):
    """A score for each class, or just one. `rows` are the export's, by index."""
    settings, features = info["settings"], list(within_ranges(info, features_of(info, given)))
    is_ffm = settings["model"] == "ffm"
    header = given.split("|")[0].split("'")[0].split() if isinstance(given, str) else []

    def factors(row, other):
        prefix = f"factor_{field_of(info, other)}_" if is_ffm else "factor_"
        return [float(row.get(f"{prefix}{number + 1}", 0)) for number in range(settings["factors"])]

    scores = []
    for place, salt in enumerate([murmur(name, 0) for name in info["classes"]] if "classes" in info else [0]):
        score, paired = float(rows[-1 - place]["weight"]) + float([*header, 0, 0, 0][2]), []
        for feature in features:
            row = rows.get((feature.hash + salt) % 2 ** settings["bits"])
            if row is None:
                continue
            x = feature.value / float(row["scale"])
            if settings["optimizer"] == "bayes":
                x *= abs(x) < 2**20
                held = min(max(x, -4), 4)
            else:
                x = held = min(max(x, -1), 1)
            score += float(row["weight"]) * (held if feature.namespace is None else x)
            if settings["factors"] and feature.paired and not (is_ffm and feature.namespace is None):
                paired.append((feature, row, held))
        for (first, its_row, x), (second, other_row, y) in itertools.combinations(paired, 2):
            score += (
                x * y * sum(a * b for a, b in zip(factors(its_row, second), factors(other_row, first), strict=True))
            )
        scores.append(score)
    return np.array(scores)


def predictions_of(info, scores):
    loss = info["settings"]["loss"]
    if loss == "softmax":
        shares = np.exp(np.maximum(scores - scores.max(), -30))
        return shares / shares.sum()
    if loss in ("poisson", "tweedie"):
        return np.exp(np.clip(scores, -85, 85))
    return scores if loss in ("squared", "quantile", "hinge") else 1 / (1 + np.exp(-np.clip(scores, -30, 30)))
