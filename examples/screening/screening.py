"""The tasks' work. Records pass down the pipe as JSON lines, and what a function returns describes its outcome."""

import csv
import json
import re
import sys
import time
import unicodedata
from difflib import SequenceMatcher
from pathlib import Path

LISTS = ("sanctions", "officials")
CUSTOMERS = "customers"


def _people(path):
    """The id and name of each row. A file with none is refused, since screening against it would find nobody."""
    try:
        with open(path, newline="", encoding="utf-8-sig") as file:
            lines = file.readlines()
        # Without strict, a quote that is never closed would swallow the rest of a list.
        reader = csv.reader(lines, delimiter=max(",;\t", key="".join(lines[:1]).count), strict=True)
        rows = [(reader.line_num, [cell.strip() for cell in row]) for row in reader if "".join(row).strip()]
    except (UnicodeError, csv.Error) as error:
        sys.exit(f"{path}: not CSV in UTF-8: {error}")
    headings = [heading.lower() for heading in rows[0][1]] if rows else []
    if len(rows) < 2 or not {"id", "name"} <= set(headings):
        sys.exit(f"{path}: expected the headings id,name and at least one row")
    for line, row in rows[1:]:
        if len(row) != len(headings) or not row[headings.index("name")]:
            sys.exit(f"{path}:{line}: expected {len(headings)} fields with a name, quoted if it has a comma")
        yield row[headings.index("id")], row[headings.index("name")]


def _matches_file(task):
    return Path("work", f"matches-{task.job_id}.json")


def snapshot(task):
    sources, ages = {CUSTOMERS: Path("customers.csv")}, []
    for name in LISTS:
        sources[name] = copy = Path("cache", f"{name}.csv")
        if not copy.exists():
            sys.exit(f"{copy} has never been downloaded")
        age_days = (time.time() - copy.stat().st_mtime) / 86400
        if age_days > float(task.parameters["MAX_LIST_AGE_DAYS"]):
            sys.exit(f"{copy} is {age_days:.0f} days old")
        ages.append(age_days)
    records = [
        {"source": source, "id": id, "name": name} for source in sources for id, name in _people(sources[source])
    ]
    for record in records:
        print(json.dumps(record))
    return f"{len(records)} names, lists {max(ages):.0f} days old"


def prepare():
    """Gives each name a key that ignores case, accents, punctuation and word order."""
    for record in map(json.loads, sys.stdin):
        letters = unicodedata.normalize("NFKD", record["name"].casefold())
        words = re.findall(r"\w+", "".join(letter for letter in letters if not unicodedata.combining(letter)))
        print(json.dumps(record | {"key": " ".join(sorted(words))}))


def match(task):
    records = [json.loads(line) for line in sys.stdin]
    customers = [record for record in records if record["source"] == CUSTOMERS]
    listed = [record for record in records if record["source"] != CUSTOMERS]
    matches = [
        [customer["id"], customer["name"], entry["source"], entry["id"], entry["name"], f"{score:.2f}"]
        for customer in customers
        for entry in listed
        if (score := SequenceMatcher(None, customer["key"], entry["key"]).ratio())
        >= float(task.parameters["THRESHOLD"])
    ]
    Path("work").mkdir(exist_ok=True)
    _matches_file(task).write_text(json.dumps(matches))
    return f"{len(matches)} matches for {len(customers)} customers"


def export(task):
    matches = json.loads(_matches_file(task).read_text())
    results = Path("results", f"{task.date}-{task.job_id}.csv")
    results.parent.mkdir(exist_ok=True)
    with results.open("w", newline="", encoding="utf-8") as file:
        writer = csv.writer(file)
        writer.writerow(["customer", "name", "list", "entry", "listed as", "score"])
        # A spreadsheet would run a name that starts like a formula.
        writer.writerows([re.sub(r"^(?=[-+=@])", "'", cell) for cell in row] for row in matches)
    return f"{len(matches)} matches in {results}"
