"""Holidays from tables and iCalendar files, as people save them."""

from datetime import date

import pytest

from latchlog.adapters.definitions import load
from latchlog.engine.model.errors import InvalidDefinitions

MAY_DAY, CHRISTMAS = date(2027, 5, 3), date(2027, 12, 25)


@pytest.fixture
def read(tmp_path):
    def read(content, name="bank.csv"):
        (tmp_path / name).write_bytes(content.encode() if isinstance(content, str) else content)
        (tmp_path / "latchlog.yaml").write_text(f"calendars: {{Bank: {{holidays: {name}}}}}")
        loaded = load(tmp_path)
        assert str(tmp_path / name) in loaded.files
        return list(loaded.definitions.calendars["Bank"].holidays)

    return read


@pytest.mark.parametrize(
    "content",
    [
        "2027-05-03\n2027-12-25",
        "\ufeffDate,Name\r\n2027-12-25,Christmas\r\n2027-05-03,May Day\r\n2027-05-03,again\r\n,\r\n",
        "sep=;\nBank holidays 2027;\n\nName;Datum\nMai, 1.;03.05.2027\nWeihnacht;25.12.2027\n",
        "No\tDay\n1\t5/3/2027\n2\t12/25/2027\n",
        '# closures\n"Monday, May 3rd, 2027"\n25-Dec-2027\n',
        "May 3, 2027\nDec 25, 2027\n",
        "20270503\r2027-12-25 00:00:00\r",
        "Printed,2026-11-30\nadded,date\n2026-01-01,2027-05-03\n2026-01-01,2027-12-25\n",
        "2027-05-03,Fête\n2027-12-25,Noël\n".encode("cp1252"),
    ],
)
def test_a_table_reads_the_same_however_it_was_saved(read, content):
    assert read(content) == [MAY_DAY, CHRISTMAS]


@pytest.mark.parametrize(
    ("content", "error"),
    [
        ("date\n03/05/2027\n2027-12-25\n", "bank.csv:2: '03/05/2027' could have the day or the month first"),
        ("25/12/2027\n12/31/2027\n03/05/2027\n", "bank.csv:3: '03/05/2027' could have"),
        ("2027-02-30\n2027-12-25\n", "bank.csv:1: '2027-02-30' is not a date"),
        ("date\nEaster\n2027-12-25\n", "bank.csv:2: 'Easter' is not a date"),
        ("25/12/27\n", "four-digit year"),
        ("date\n46510\n", "'46510' is not a date"),
        ("2027-05-03,May Day\n,Christmas\n", "bank.csv:2: this row has no date"),
        ("from,to\n2027-12-24,2027-12-28\n", "columns 1 and 2 both hold dates"),
        ('2027-05-03,"May Day\n2027-12-25,Christmas\n', "hides dates"),
        ("date,name\n", "holds no dates"),
        ("2027-12-25".encode("utf-16"), "save it as CSV UTF-8"),
        pytest.param("2027-12-25\n" * 100_000, "larger than the limit", id="large"),
    ],
)
def test_no_date_is_guessed_or_passed_over(read, content, error):
    with pytest.raises(InvalidDefinitions) as caught:
        read(content)
    assert error in str(caught.value)


def test_files_and_dates_are_listed_together_and_a_missing_file_is_named_at_its_line(tmp_path):
    (tmp_path / "latchlog.yaml").write_text("calendars:\n  Bank:\n    holidays:\n    - 2027-05-03\n    - More.CSV\n")
    with pytest.raises(InvalidDefinitions, match=r"latchlog.yaml:5: the holiday file 'More.CSV' can't be read"):
        load(tmp_path)
    (tmp_path / "More.CSV").write_text("2027-12-25")
    assert load(tmp_path).definitions.calendars["Bank"].holidays == (MAY_DAY, CHRISTMAS)


def ics(*events):
    lines = [line for event in events for line in ("BEGIN:VEVENT", "SUMMARY:Closed", *event.split(), "END:VEVENT")]
    return "\r\n".join(["\ufeffBEGIN:VCALENDAR", "VERSION:2.0", *lines, "END:VCALENDAR", ""])


def test_each_day_of_an_all_day_event_is_a_holiday(read):
    content = ics(
        "DTSTART;VALUE=DATE:20270503",
        "DTSTART;VALUE=DATE:20271224 DTEND;VALUE=DATE:20271226",
        "DTSTART;TZID=Asia/Tokyo:20270101T000000 DURATION:P1D",
        "DTSTART;VALUE=DATE:20270601 STATUS:CANCELLED",
    )
    assert read(content, "bank.ics") == [date(2027, 1, 1), MAY_DAY, date(2027, 12, 24), CHRISTMAS]
    assert read(content.replace("\r\n", " \r"), "bank.ics") == read(content, "bank.ics")


def test_an_event_repeats_but_for_the_years_left_out_or_moved(read):
    content = ics(
        "UID:a DTSTART;VALUE=DATE:19700504 RRULE:FREQ=YEARLY;BYMONTH=5;BYDAY=1MO EXDATE;VALUE=DATE:20280501",
        "UID:a RECURRENCE-ID;VALUE=DATE:20290507 DTSTART;VALUE=DATE:20290508",
    )
    days = read(content, "bank.ics")
    assert [day for day in days if 2027 <= day.year <= 2030] == [MAY_DAY, date(2029, 5, 8), date(2030, 5, 6)]
    assert days[-1].year == 2080


@pytest.mark.parametrize(
    ("content", "error"),
    [
        (ics("DTSTART:20271224T130000Z"), "the event 'Closed' can't be used: it has a time of day"),
        (ics("DTSTART;VALUE=DATE:20270230"), "the event 'Closed' can't be used"),
        (ics("UID:a"), "the event 'Closed' can't be used"),
        (ics("DTSTART;VALUE=DATE:20270101 RRULE:FREQ=SECONDLY"), "only yearly, monthly and weekly"),
        (ics("DTSTART;VALUE=DATE:20270101 DTEND;VALUE=DATE:99990101"), "past the limit"),
        (ics("DTSTART;VALUE=DATE:20270101").replace("END:VCALENDAR", ""), "no whole calendar"),
        ("<html>Not found</html>", "is not an iCalendar file"),
    ],
)
def test_an_event_that_is_no_clear_holiday_is_refused(read, content, error):
    with pytest.raises(InvalidDefinitions, match=error):
        read(content, "bank.ics")
