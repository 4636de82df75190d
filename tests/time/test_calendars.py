"""Calendars that would let jobs run on holidays."""

from datetime import UTC, date, datetime

import pytest

import latchlog
from latchlog.adapters.app import SystemClock
from latchlog.adapters.python import startup
from latchlog.engine.model.definitions import Calendar
from latchlog.engine.model.errors import InvalidDefinitions
from latchlog.engine.rules.time.calendars import calendar_problem, is_working, last_known_year
from tests.engines import alerts
from tests.waiting import until

EASTER_MONDAY = date(2027, 3, 29)


@pytest.mark.parametrize(
    ("country", "choice"), [("GB", "GB-ENG"), ("gbr", "GBR-SCT"), ("AU", "AU-NSW"), ("CA", "CA-ON"), ("CH", "CH-ZH")]
)
def test_a_country_whose_regions_all_have_more_holidays_is_refused_with_its_choices(country, choice):
    assert choice in calendar_problem(Calendar(country=country))


@pytest.mark.parametrize("country", ["US", "FR", "JP", "GB-ENG", "gb-national", "DE-Augsburg", "ch-stadt zurich"])
def test_other_countries_and_regions_are_accepted(country):
    assert calendar_problem(Calendar(country=country)) is None


def test_each_spelling_has_its_own_holidays():
    working = [is_working(Calendar(country=code), EASTER_MONDAY) for code in ("GB", "GB-NATIONAL", "GB-ENG")]
    assert working == [True, True, False]
    peace_festival = date(2028, 8, 8)
    assert [is_working(Calendar(country=code), peace_festival) for code in ("DE-BY", "de-augsburg")] == [True, False]


def test_a_year_with_only_some_of_its_holidays_is_not_known():
    assert (last_known_year(Calendar(country="IN")), last_known_year(Calendar())) == (2035, None)


async def test_an_alert_comes_before_the_holidays_run_out_and_closes_once_they_are_listed(tmp_path):
    last = last_known_year(Calendar(country="LK"))

    class November(SystemClock):
        now = staticmethod(lambda: datetime(last, 11, 1, tzinfo=UTC))

    (path := tmp_path / "latchlog.yaml").write_text("calendars: {Bank: {country: LK}, Other: {country: US}}")
    async with latchlog.open(tmp_path / "home", path, clock=November()) as engine:
        (alert,) = await until(lambda: alerts(engine, "calendar_ending"))
        assert f"Bank knows its holidays only until the end of {last}" in alert.text
        path.write_text(f"calendars: {{Bank: {{country: LK, holidays: [{last + 1}-02-04]}}}}")
        await engine.apply(path)

        async def is_closed():
            return not await alerts(engine, "calendar_ending")

        await until(is_closed)


async def test_a_file_that_an_earlier_version_accepted_starts_the_engine_until_it_is_edited(
    tmp_path, monkeypatch, caplog
):
    (path := tmp_path / "latchlog.yaml").write_text("calendars: {Bank: {country: GB}}\n")
    with pytest.raises(InvalidDefinitions, match="GB-ENG"):
        await latchlog.open(tmp_path / "home", path).__aenter__()
    assert not (tmp_path / "home").exists()
    with monkeypatch.context() as earlier:
        earlier.setattr(startup, "check_project", lambda *_: None)
        async with latchlog.open(tmp_path / "home", path):
            pass
    async with latchlog.open(tmp_path / "home", path):
        assert "GB-ENG" in caplog.text
    path.write_text(path.read_text() + "events: {New: {}}\n")
    with pytest.raises(InvalidDefinitions, match="GB-ENG"):
        await latchlog.open(tmp_path / "home", path).__aenter__()
