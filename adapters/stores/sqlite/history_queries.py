"""Turns a query for jobs or runs into SQL over the history index's `records` table."""

from collections.abc import Collection
from datetime import date

import msgspec

from latchlog.engine.model.records import RecordQuery, glob_for_part
from latchlog.engine.model.statuses import Status


def select_sql(query: RecordQuery, recent: Collection[int]) -> tuple[str, list[object]]:
    """The SQL for a query. It leaves out rows that a `recent` record replaces, lest they use up the limit."""
    conditions, parameters = _conditions(query, recent)
    conditions += ["id > ?", "id < ?", "kind = 'run'" if query.kind == "run" else "kind = 'job'"]
    order = "DESC" if query.newest else "ASC"
    sql = f"SELECT record FROM records WHERE {' AND '.join(conditions)} ORDER BY id {order} LIMIT ?"
    return sql, [*parameters, query.after, query.before, query.limit]


def count_sql(query: RecordQuery, without: Collection[int]) -> tuple[str, list[object]]:
    """The SQL that counts by definition. The indexes answer it without reading each job."""
    has_successes = Status.FINISHED_OK in query.statuses
    conditions, parameters = _conditions(
        msgspec.structs.replace(query, statuses=()) if has_successes else query, without
    )
    if has_successes:  # Only the other statuses are indexed.
        others = f"status != 'FinishedOk' AND status NOT IN ({', '.join('?' * len(query.statuses))})"
        conditions.append(f"id NOT IN (SELECT id FROM records WHERE {others})")
        parameters += map(str, query.statuses)
    # A plus sign keeps SQLite from using the index of that column.
    if query.kind == "run":
        conditions += ["kind = 'run'", "id > ?", "id < ?"]
    else:
        conditions += ["id NOT IN (SELECT id FROM records WHERE kind = 'run')", "+id > ?", "+id < ?"]
    group = "+definition" if query.kind == "run" else "definition"
    sql = f"SELECT definition, count(*) FROM records WHERE {' AND '.join(conditions)} GROUP BY {group}"
    return sql, [*parameters, query.after, query.before]


def _conditions(query: RecordQuery, without: Collection[int]) -> tuple[list[str], list[object]]:
    """A query's filters other than its kind and its range of ids, with their parameters."""
    conditions: list[str] = []
    parameters: list[object] = []
    for column, value in (("definition", query.definition), ("run", query.run)):
        if value is not None:
            conditions.append(f"{column} = ?")
            parameters.append(value)
    if query.among is not None:
        # The index of runs, or of one run's jobs, is far shorter than that of definitions.
        column = "+definition" if query.kind == "run" or query.run is not None else "definition"
        conditions.append(f"{column} IN (SELECT value FROM json_each(?))")
        parameters.append(msgspec.json.encode(query.among).decode())
    if query.name_contains:
        conditions.append("definition GLOB ?")
        parameters.append(glob_for_part(query.name_contains))
    if query.from_date is not None or query.to_date is not None:
        # Left to itself, SQLite walks every job in order of id. A shorter list than a date's is walked all the same.
        is_short = query.kind == "run" or query.run is not None or query.definition is not None
        conditions.append(
            "+date BETWEEN ? AND ?" if is_short else "id IN (SELECT id FROM records WHERE date BETWEEN ? AND ?)"
        )
        parameters += [(query.from_date or date.min).isoformat(), (query.to_date or date.max).isoformat()]
    if query.statuses:
        conditions.append(f"status IN ({', '.join('?' * len(query.statuses))})")
        parameters += map(str, query.statuses)
        if Status.FINISHED_OK not in query.statuses:
            conditions.append("status != 'FinishedOk'")  # Lets SQLite use the partial index.
    conditions.append("id NOT IN (SELECT value FROM json_each(?))")
    parameters.append(msgspec.json.encode(list(without)).decode())
    return conditions, parameters
