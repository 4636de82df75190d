"""A set of dates that takes one bit a day, for those that must be remembered for ever."""

from datetime import date

from msgspec import Struct


class DateSet(Struct):
    """For each year, a number whose bits are its days."""

    years: dict[int, int] = {}

    def add(self, day: date) -> None:
        self.years[day.year] = self.years.get(day.year, 0) | _bit(day)

    def discard(self, day: date) -> None:
        if day in self:
            self.years[day.year] ^= _bit(day)

    def __contains__(self, day: date) -> bool:
        return bool(self.years.get(day.year, 0) & _bit(day))


def _bit(day: date) -> int:
    return 1 << day.timetuple().tm_yday
