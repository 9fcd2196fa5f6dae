"""A table's time column, as whole nanoseconds: numbers, dates or times of day."""

import re
from collections.abc import Callable

import numpy as np
import polars as pl
from numpy.typing import NDArray

from aidrx.errors import InputError
from aidrx.readers.columns import Layout
from aidrx.readers.options import NS_PER_UNIT, ReadOptions
from aidrx.readers.packets import COARSE_NS, COARSE_TIES

_DAY_NS, _HOUR_NS = 86_400 * 10**9, 3_600 * 10**9
_CLOCK = (
    r"(?i)^(?P<date>.*?)[ T]*(?P<h>\d{1,2}):(?P<m>\d\d):(?P<s>\d\d)(?:[.,](?P<f>\d+))?"
    r" ?(?P<half>[AP]M)? ?(?:(?P<sign>[-+])(?P<zh>\d\d):?(?P<zm>\d\d)?|[A-Z ]*)$"
)
_DATE_FORMATS = (
    *("%Y-%m-%d", "%Y/%m/%d", "%Y.%m.%d", "%Y/%j", "%b %d, %Y", "%d %b %Y", "%d-%b-%Y", "%d-%b-%y"),
    *(order + year for order in ("%d.%m.", "%d/%m/", "%m/%d/", "%d-%m-", "%m-%d-") for year in ("%y", "%Y")),
)
_SOUND_DAYS = 0, 50_000  # from 1970
_SERIAL_DAYS = 36_000, 55_000  # how a spreadsheet numbers the years 1998 to 2050
_EPOCH_S = 8e8, 4e9  # the years 1995 to 2096
# Assumptions: what makes times look like gaps.
_BACKWARD_SHARE, _TREND = 0.1, 0.5

Refuse = Callable[[int, str], InputError]


class TimeColumn:
    """Converts one batch after another, and then checks the whole."""

    def __init__(self, layout: Layout, options: ReadOptions, table: str, notes: list[str]) -> None:
        self.layout, self.options, self.notes = layout, options, notes
        self.where = f"{table}: {layout.label('time')}"
        self.unit = self.stated_unit = options.time_unit or layout.time_unit
        self.clock: bool | None = None
        self.dated = self.zoned = False
        self.decimals = 0
        self.mark = ""

    def convert(self, cells: pl.Series, dates: pl.Series | None, refuse: Refuse) -> pl.Series:
        """Nanoseconds, or null where a cell is no time."""
        kind = cells.dtype
        if kind in (pl.Datetime, pl.Duration, pl.Time):
            self.clock, self.dated, self.zoned = kind != pl.Duration, kind == pl.Datetime, True
            return (cells if kind == pl.Time else cells.dt.cast_time_unit("ns")).cast(pl.Int64)
        if kind.is_float() or kind.is_integer():
            self.decimals = int(kind.is_float())
            return self._scaled(cells.cast(pl.Float64), cells, refuse)
        cells = cells.cast(pl.String)
        if self.clock is None and cells.count():
            self.clock = bool(cells.drop_nulls().head(50).str.contains(r"\d:\d\d").to_numpy().mean() >= 0.5)
        if self.clock:
            return self._from_clock(cells, dates, refuse)
        numbers = cells.cast(pl.Float64, strict=False)
        if numbers.null_count() > cells.null_count():
            cells = self._with_points(cells, refuse)
            numbers = cells.cast(pl.Float64, strict=False)
        self._count_decimals(cells.head(1000).str.extract(r"\.(\d+)"))
        return self._scaled(numbers, cells, refuse)

    def _count_decimals(self, fractions: pl.Series) -> None:
        self.decimals = max([self.decimals, *map(len, fractions.drop_nulls())])

    def _with_points(self, cells: pl.Series, refuse: Refuse) -> pl.Series:
        """Numbers as a locale writes them, with a decimal point and nothing between the thousands."""
        cells = cells.str.normalize("NFKC").str.replace_all("[\\s'\u2019]", "").str.replace("\u2212", "-")
        cells = cells.str.replace(rf"(\d){self.unit or 's'}$", "$1")
        if restarts := [row for row in (cells == "*REF*").arg_true() if row]:
            raise refuse(restarts[-1], "Wireshark restarts its times here. Unset the time reference")
        cells = cells.replace("*REF*", "0")
        for mark, other in (".,", ",."):
            fraction = rf"^-?\d+\{mark}(\d\d?|\d{{4,}})([eE].*)?$"
            if cells.str.contains(rf"{fraction}|^-?(0|\d{{4,}})\{mark}|\d\{other}\d{{3}}\{mark}\d").any():
                self.mark = self.mark or mark
        if not self.mark:
            grouped = cells.str.contains(r"^-?\d{1,3}([.,]\d{3}){2,}$")
            if grouped.any() and not self.options.time_unit:
                raise refuse(
                    grouped.arg_true()[0],
                    "a spreadsheet took the decimal point for a thousands separator, and the fraction's length is "
                    "lost. Export the capture again, and import it with '.' as the decimal mark",
                )
            if grouped.any():
                return cells.str.replace_all("[.,]", "")
            commas = cells.str.contains(r"^\d+,\d{3}$")
            if commas.any() and cells.str.contains(r"^[1-9]\d*$").any():
                raise refuse(
                    commas.arg_true()[0], "the comma could set off decimals or thousands. Write it without"
                )
        mark = self.mark or ("," if cells.str.contains(",", literal=True).any() else ".")
        other = "." if mark == "," else ","
        grouped = cells.str.contains(rf"^-?[1-9]\d{{0,2}}(\{other}\d{{3}})+(\{mark}\d*)?$")
        cells = cells.str.replace_all(other, "", literal=True).zip_with(grouped.fill_null(False), cells)
        return cells.str.replace(",", ".", literal=True) if mark == "," else cells

    def _scaled(self, numbers: pl.Series, exact: pl.Series, refuse: Refuse) -> pl.Series:
        numbers = numbers.set(~numbers.is_finite().fill_null(True), None)
        if not numbers.count():
            return numbers.cast(pl.Int64)
        sizes = numbers.abs().fill_null(0).to_numpy()
        if self.unit is None:
            typical = float(np.median(numbers.drop_nulls().to_numpy()))
            fits = [
                unit for unit, ns in NS_PER_UNIT.items() if _EPOCH_S[0] < typical * ns / 1e9 < _EPOCH_S[1]
            ]
            if not fits and (unknown := self.layout.unknown_time_unit):
                raise InputError(
                    f"{self.where} has the unknown unit {unknown!r}. Convert the times to one of "
                    f"{', '.join(NS_PER_UNIT)}, or give --time-unit if they already are"
                )
            self.unit = fits[0] if fits else "s"
            if self.unit != "s" or not (fits or self.layout.from_wireshark):
                taken = f"{self.unit} since 1970" if fits else "seconds"
                self.notes.append(f"Times are read as {taken}, as no unit is given; --time-unit sets one")
        scale = NS_PER_UNIT[self.unit]
        if sizes.max() >= 2**62 / scale:
            raise refuse(int(sizes.argmax()), f"that is too large for a time in {self.unit}. Set --time-unit")
        rounded = (numbers * scale).round().cast(pl.Int64)
        if sizes.max() * scale < 2**50:
            return rounded
        # A float would lose the nanoseconds of a time since 1970, so the digits are taken as they are written.
        digits = exact.cast(pl.String).cast(pl.Decimal(38, 9), strict=False).to_physical()
        return (digits // (10**9 // scale)).cast(pl.Int64, strict=False).fill_null(rounded)

    def _from_clock(self, cells: pl.Series, dates: pl.Series | None, refuse: Refuse) -> pl.Series:
        if (short := cells.str.contains(r"^\d+:\d\d([.,]\d+)?$|[ T]\d\d?:\d\d( ?[AP]M)?$")).any():
            raise refuse(
                short.arg_true()[0],
                "a spreadsheet has cut the time short, so it is too coarse for DRX. Export the capture again",
            )
        parts = cells.str.extract_groups(_CLOCK).struct.unnest()
        self._count_decimals(parts["f"].head(1000))
        hour, minute, second, zone_hour, zone_minute = (
            pl.col(name).cast(pl.Int64, strict=False) for name in ("h", "m", "s", "zh", "zm")
        )
        half = pl.col("half").str.to_uppercase()
        hour = pl.when(half.is_null()).then(hour).otherwise(hour % 12 + 12 * (half == "PM").cast(pl.Int64))
        zone_s = (zone_hour * 3600 + zone_minute.fill_null(0) * 60).fill_null(0)
        zone_s = pl.when(pl.col("sign") == "-").then(-zone_s).otherwise(zone_s)
        fraction = pl.col("f").fill_null("").str.pad_end(9, "0").str.head(9).cast(pl.Int64, strict=False)
        seconds = pl.when(minute < 60, second <= 60).then(hour * 3600 + minute * 60 + second - zone_s)
        times = parts.select(seconds * 10**9 + fraction).to_series()
        self.zoned |= bool(parts["sign"].count())
        # A spreadsheet dates a bare time of day in 1899.
        days = parts["date"].str.replace("^1899-.*", "").str.strip_chars(" ,").replace("", None)
        if not days.count() and dates is not None:
            days = dates.cast(pl.String).str.replace(r"[ T]00:00:00.*", "").set(times.is_null(), None)
        if not days.count():
            return times
        self.dated = True
        return times + self._days(days, refuse) * _DAY_NS

    def _days(self, days: pl.Series, refuse: Refuse) -> pl.Series:
        """Days since 1970. Where day and month could be swapped, the two readings must agree on the gaps."""
        distinct = days.drop_nulls().unique(maintain_order=True)
        tidy = distinct.str.replace_all(r"\s+", " ")
        readings = [tidy.str.to_date(form, strict=False).cast(pl.Int64) for form in _DATE_FORMATS]
        sound = [each.to_numpy() for each in readings if each.is_between(*_SOUND_DAYS).sum() == len(each)]
        first = days.is_not_null().arg_true()[0]
        if not sound:
            raise refuse(first, "the dates are not understood. Write them as 2024-03-09")
        best = min(sound, key=np.ptp)
        # Across one midnight, the reading with consecutive days is the only likely one.
        if np.ptp(best) >= len(best) and any((np.diff(each) != np.diff(best)).any() for each in sound):
            raise refuse(first, "day and month could be either way round. Write 2024-03-09")
        return days.replace_strict(distinct, pl.Series(best), default=None)

    def finish(self, times: NDArray[np.int64], numbers: NDArray[np.int32] | None, directed: bool) -> None:
        """Mend `times` in place, or refuse them. `numbers` are the packets' own, if the table has them."""
        if self.layout.gaps:
            if (times < 0).any() or times.sum(dtype=np.float64) >= 2**62:
                raise InputError(f"{self.where} cannot hold gaps: some are negative or far too long")
            np.cumsum(times, out=times)
        elif self.clock and not self.dated:
            days = np.rint(np.diff(times) / -_DAY_NS).astype(np.int64)  # midnight, crossed either way
            times[1:] += np.cumsum(days) * _DAY_NS
        if len(times) < 2:
            return
        sample = times[: 10**6]
        if numbers is not None:  # a table sorted by another column is in order again when sorted by these
            by_number = sample[np.argsort(numbers[: 10**6], kind="stable")]
            sample = min(sample, by_number, key=lambda each: np.count_nonzero(np.diff(each) < 0))
        if self.options.times is None and not self.layout.gaps:
            self._refuse_false_clock(sample, numbered=numbers is not None)
        self._refuse_coarse(sample, directed)

    def _refuse_false_clock(self, times: NDArray[np.int64], numbered: bool) -> None:
        steps = np.diff(times)
        if self.clock:
            back = np.flatnonzero(steps < -_HOUR_NS // 2)
            if len(back) == 1 and not self.zoned and steps[back[0]] >= -_HOUR_NS:
                raise InputError(
                    f"{self.where} goes back by up to an hour after packet {back[0] + 1:,}, as at the end of "
                    "summer time. Export the times in UTC, or sort the rows as they are with --times clock"
                )
            return
        serial = _SERIAL_DAYS[0] < times.min() / 1e9 < _SERIAL_DAYS[1] and np.ptp(times) < 10**9
        if serial and not self.stated_unit:
            raise InputError(
                f"{self.where} looks like a spreadsheet's dates, counted in days. Export the capture again with "
                "times in seconds. If these are seconds, give --time-unit s"
            )
        constant = len(times) > 4 and times[0] == 0 and times[1] > 0 and not steps[1:].any()
        if not constant:
            if (steps < 0).sum() < max(_BACKWARD_SHARE * len(steps), 2) or times.min() < 0:
                return
            rank = np.argsort(np.argsort(times, kind="stable"))
            if abs(np.corrcoef(rank, np.arange(len(rank)))[0, 1]) > _TREND or times.min() > _EPOCH_S[0] * 1e9:
                return
            # Shuffled times cover their range; gaps crowd near zero, or round one period.
            spread = np.median(times) > 0.2 * times.max() and times.min() < 0.25 * times.max()
            if spread and times[0] != 0 and not numbered:
                return
        raise InputError(
            f"{self.where} does not rise from row to row. It looks like Wireshark's 'seconds since previous "
            "packet': read such delta times with --times gaps. If the rows are only out of order, use --times clock"
        )

    def _refuse_coarse(self, times: NDArray[np.int64], directed: bool) -> None:
        steps = np.diff(np.sort(times))
        if not steps.any():
            raise InputError(f"{self.where} has the same time in every row, which is too coarse for DRX")
        tick_ns = int(np.gcd.reduce(steps))
        written_ns = NS_PER_UNIT["s" if self.clock else self.unit or "s"] / 10**self.decimals
        coarse = min(tick_ns, written_ns) >= COARSE_NS and (steps == 0).mean() >= COARSE_TIES
        # A hand-made table may well put a burst at a round time.
        if coarse and not (directed and self.decimals):
            raise InputError(
                f"{self.where} counts in steps of {min(tick_ns, 10**9) / 1e9:g} s, too coarse for DRX. "
                "Export the capture again with microseconds, or give --time-unit if these are not seconds"
            )


def is_time_like(cell: object) -> bool:
    """Whether a cell that is no time was meant for one, unlike a label such as "Total"."""
    return bool(re.match(r"[-+.,]?\d|[^#]*\d[.,]\d{3}|#[A-Z#]|(?i:nan|-?inf|n/?a|null)$", str(cell)))
