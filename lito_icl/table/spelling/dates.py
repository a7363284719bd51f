"""Dates and times as people type them: 2024-03-05, 5.3.24, Mar 5, 2024 2:30 PM, 14:30+01:00."""

import itertools
import re
from collections import Counter
from dataclasses import dataclass, replace
from datetime import datetime

import numpy as np
import pandas as pd

from lito_icl.errors import KindError
from lito_icl.table.forms import Dates, Numbers, to_datetime64

ZONE = r"Z|[-+][0-9]{2}(?::?[0-9]{2})?"
TIME = re.compile(
    rf"(?<![0-9])[0-9]{{1,2}}:[0-9]{{2}}(?P<seconds>:[0-9]{{2}}(?P<fraction>[.,][0-9]+)?)?"
    rf"(?P<noon> ?[AaPp][Mm])?(?P<zone> ?(?:{ZONE}))?(?P<name> (?:UTC|GMT))?$"
)
DATE = re.compile(
    r"(?P<weekday>[A-Za-z]{3,9},? (?=.*[A-Za-z]{3}))?([0-9]{1,4}|[A-Za-z]{3,9})([-/.年]|\.? )"
    r"(?:([0-9]{1,2}|[A-Za-z]{3,9})([-/.月]|[.,]? ))?([0-9]{1,4})(日?(?:T|,? +)?)"
)
ISO_DATE = "[0-9]{4}-[0-9]{1,2}-[0-9]{1,2}"
COMPACT_DATE = "(?:19|20)[0-9]{2}[01][0-9][0-3][0-9]"
# In any layout or language, whether or not it can be read.
LIKE_A_DATE = (
    r"(?:[0-9]{4}[-/.][0-9]{1,2}[-/.][0-9]{1,2}|[0-9]{1,2}[-/.][0-9]{1,2}[-/.][0-9]{2}(?:[0-9]{2})?"
    r"|[0-9]{1,2}(?:st|nd|rd|th|\.)?[- ][^-0-9 ]{3,10}[- ][0-9]{4}"
    r"|[^0-9 ]{3,10} [0-9]{1,2}(?:st|nd|rd|th)?,? [0-9]{4})(?:[T, ]+[0-9]{1,2}:[0-9]{2}.*)?"
)
UNPADDED = ["", "dm", "HI", "dmHI", "d", "dHI"]
SAMPLE = 50
# By layout, the distinct dates that it takes. Codes such as 110203 can pass for the later ones.
DIGIT_LAYOUTS = {
    **dict.fromkeys(["%Y%m", "%Y%m%d", "%Y%m%d%H", "%Y%m%d%H%M", "%Y%m%d%H%M%S"], 6),
    **dict.fromkeys(["%d%m%Y", "%m%d%Y", "%y%m%d"], 20),
}


@dataclass(frozen=True)
class TextDates:
    layout: str  # as for strftime
    zone: str = ""  # the commonest offset as it was typed, and so the clock for all values
    first_year: int = 1969  # of the century that two-digit years lie in
    unpadded: str = ""  # the directives that have no leading zero
    fraction_digits: int = 6
    case: str = ""  # "upper" or "lower", where names are not capitalised as usual
    kind: str = "date"

    @property
    def clock(self) -> Dates:
        return Dates(pd.Timestamp(f"2000-01-01T00:00{self.zone}").tzinfo)

    def to_floats(self, values: pd.Series) -> np.ndarray:
        texts = values.astype(str).str.strip()
        layout, shape = self.layout, ".*[0-9].*"  # pandas would read "now" and "today"
        if re.match("%Y-%m-%d[T ]%H:%M(:%S([.]%f)?)?(%z)?$", layout):
            # Programs leave out seconds or fractions that are zero.
            time = "[T ][0-9]{1,2}:[0-9:.]+"
            shape = ISO_DATE + (f"{time}(?:{ZONE})" if "%z" in layout else f"(?:{time})?")
            layout = "ISO8601"
        texts = texts.where(texts.str.fullmatch(shape, na=False))
        stamps = pd.to_datetime(texts, format=layout, errors="coerce", utc=True)
        if "%y" in layout:
            stamps = stamps.mask(
                stamps.dt.year < self.first_year, stamps + pd.DateOffset(years=100)
            )
            late = stamps.dt.year >= self.first_year + 100
            stamps = stamps.mask(late, stamps - pd.DateOffset(years=100))
        return self.clock.to_floats(stamps)

    def from_floats(self, floats: np.ndarray) -> pd.Series:
        # strftime cannot drop zeros or digits everywhere, so their places are marked.
        layout = self.layout.replace("%z", self.zone).replace("%f", "%f~~")
        for directive in self.unpadded:
            layout = layout.replace(f"%{directive}", f"~%{directive}")
        texts = Dates().from_floats(floats).dt.strftime(layout).astype(object)
        if "~" in layout:
            texts = texts.str.replace(f"[0-9]{{{6 - self.fraction_digits}}}~~|~0?", "", regex=True)
        return getattr(texts.str, self.case)() if self.case else texts

    def fits(self, texts: pd.Series) -> np.ndarray:
        return ~np.isnan(self.to_floats(texts))


@dataclass(frozen=True)
class DigitDates:
    """Dates that are held as whole numbers, such as 20240320. Zero stands for none."""

    layout: str
    kind: str = "date"

    def to_floats(self, values: pd.Series) -> np.ndarray:
        digits, numbers = _digits(self.layout), Numbers("floating").to_floats(values)
        texts = pd.Series([f"{number:0{digits}.0f}" for number in numbers])
        return TextDates(self.layout).to_floats(texts)

    def from_floats(self, floats: np.ndarray) -> pd.Series:
        return TextDates(self.layout).from_floats(floats).astype(np.int64)


def digit_dates(distinct: pd.Series) -> DigitDates | None:
    """Only one number in eight ends in a month, and one in 27 in a month and a day."""
    numbers = Numbers("floating").to_floats(distinct)
    numbers = numbers[numbers != 0]
    if not len(numbers) or not np.isfinite(numbers).all() or (numbers % 1).any():
        return None
    digits = len(f"{numbers.max():.0f}")
    for layout, fewest in DIGIT_LAYOUTS.items():
        if digits == _digits(layout) and len(numbers) >= fewest:
            form = DigitDates(layout)
            if _is_date(f"{numbers[0]:0{digits}.0f}", layout) and _are_dates(form, numbers):
                days = pd.DatetimeIndex(to_datetime64(form.to_floats(pd.Series(numbers))))
                if "%y" not in layout or min(days.day.nunique() / 8, days.month.nunique()) >= 3:
                    return form
    return None


def _digits(layout: str) -> int:
    return len(layout) + 2 * layout.count("%Y")


def _is_date(text: str, layout: str) -> bool:
    """A quick first look."""
    try:
        return datetime.strptime(text, layout).strftime(layout) == text
    except ValueError:
        return False


def _are_dates(form: DigitDates, numbers: np.ndarray) -> bool:
    floats = form.to_floats(pd.Series(numbers))
    years = 1970 + floats / (365.25 * 86400)
    is_recent = years.min() >= 1800 and np.median(years) <= 2100
    return bool(is_recent and (form.from_floats(floats) == numbers).all())


def date_form(name: str, texts: pd.Series, layout: str = "") -> TextDates | None:
    """The spelling that all of `texts` share. `layout` is the one to use, if it is known."""
    forms = date_candidates(texts, layout)
    forms = [f for f in forms if f.fits(texts.head(SAMPLE)).all() and f.fits(texts).all()]
    if not forms:
        return None
    form, *rivals = forms
    for rival in rivals:
        if _is_real_rival(texts, form, rival):
            raise KindError(
                f"The dates in {name!r}, such as {texts.iloc[0]!r}, could be read in two orders of "
                f"day, month and year. Say which by setting the column's kind to "
                f"'date:{form.layout}' or 'date:{rival.layout}'."
            )
    return _styled(form, texts)


def date_candidates(texts: pd.Series, layout: str) -> list[TextDates]:
    """Layouts to try, the likeliest first."""
    if layout:
        return [TextDates(layout)]
    sample = texts.head(SAMPLE).tolist()
    examples = [max(sample, key=len), sample[0], sample[-1]]
    return [*map(TextDates, dict.fromkeys(itertools.chain(*map(_layouts, examples))))]


def _layouts(text: str) -> list[str]:
    if re.fullmatch(COMPACT_DATE, text):
        return ["%Y%m%d"]
    time = TIME.search(text)
    clock, day = (_clock(time), text[: time.start()]) if time else ("", text)
    if not day:
        return [clock]
    date = DATE.fullmatch(day)
    if not date:
        return []
    weekday, first, mark, middle, second_mark, last, end = date.groups("")
    weekday = re.sub("[A-Za-z]+", lambda word: "%a" if len(word[0]) == 3 else "%A", weekday)
    if middle:
        orders = ["dmy", "ymd"] if mark == "." else ["mdy", "dmy", "ymd"]
        fields, marks = [first, middle, last], [mark, second_mark, end]
    else:
        orders = ["my"] if first.isalpha() else ["ym", "my"]
        fields, marks = [first, last], [mark, end]
        if not first.isalpha() and (mark in ". " or not re.search("(19|20)[0-9]{2}", day)):
            return []  # a number or a range
    return [
        weekday + "".join(itertools.chain(*zip(directives, marks, strict=True))) + clock
        for order in orders
        for directives in itertools.product(*map(_directives, order, fields))
    ]


def _clock(time: re.Match[str]) -> str:
    clock = "%I:%M" if time["noon"] else "%H:%M"
    clock += (":%S" if time["seconds"] else "") + (
        f"{time['fraction'][0]}%f" if time["fraction"] else ""
    )
    for group, directive in (("noon", "%p"), ("zone", "%z")):
        if time[group]:
            clock += " " * time[group].startswith(" ") + directive
    return clock + (time["name"] or "")


def _directives(role: str, field: str) -> list[str]:
    """How `field` could be the day, the month or the year."""
    if field.isalpha():
        return ["%b", "%B"] if role == "m" else []
    if role == "y":
        return {2: ["%y"], 4: ["%Y"]}.get(len(field), [])
    return [f"%{role}"] if len(field) <= 2 else []


def _is_real_rival(texts: pd.Series, form: TextDates, rival: TextDates) -> bool:
    ours, theirs = form.to_floats(texts), rival.to_floats(texts)
    if rival.layout.startswith("%y"):  # rare, so it counts only where it spans less time
        return bool(np.ptp(theirs) < np.ptp(ours))
    return not np.array_equal(ours, theirs)


def _styled(form: TextDates, texts: pd.Series) -> TextDates:
    """`form` with the zone and century of `texts`, and the habits that spell most of them."""
    sample = texts.iloc[:: len(texts) // SAMPLE + 1].tolist()
    times = [time for time in map(TIME.search, sample) if time]
    if "%z" in form.layout:
        zones = Counter(time["zone"].strip() for time in times if time["zone"])
        form = replace(form, zone=max(zones, key=zones.__getitem__, default="+0000"))
    if "%y" in form.layout:
        form = replace(form, first_year=_first_year(form.to_floats(texts)))
    digits = max((len(time["fraction"]) - 1 for time in times if time["fraction"]), default=6)
    floats = form.to_floats(pd.Series(sample))
    cases = ["", "upper", "lower"] if re.search("%[aAbBp]", form.layout) else [""]
    styles = [
        replace(form, unpadded=unpadded, fraction_digits=min(digits, 6), case=case)
        for unpadded, case in itertools.product(UNPADDED, cases)
    ]
    return max(styles, key=lambda style: (style.from_floats(floats) == sample).sum())


def _first_year(seconds: np.ndarray) -> int:
    """The century starts after the longest run of unused years: 45 to 05 is 1945 to 2005."""
    years = np.unique((seconds.astype(int).astype("M8[s]").astype("M8[Y]").astype(int) + 70) % 100)
    first = int(years[np.diff(years, prepend=years[-1] - 100).argmax()])
    return first + (2000 if first == years[0] and first < 40 and years[-1] < 70 else 1900)
