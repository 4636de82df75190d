"""Imports text, and loads the YAML that results."""

from latchlog.adapters.definitions import load


def imported_from(folder, importer, text, name="source", **options):
    """Returns what the importer gave, and the definitions in it."""
    (source := folder / name).write_bytes(text if isinstance(text, bytes) else text.encode())
    imported = importer([str(source)], **{"timezone": "UTC"} | options)
    (file := folder / "imported.yaml").write_text(imported.yaml)
    return imported, load(file).definitions


def reasons(imported, left_out=True):
    """Why jobs were left out, or else the other notes, by line."""
    return {note.place.line: note.text for note in imported.notes if note.left_out is left_out}


def jil(*jobs):
    """JIL for jobs written as `NAME; attribute: value; …`. A name in capitals is a box."""
    lines = []
    for job in jobs:
        name, *attributes = job.split("; ")
        is_box = name.isupper()
        lines += [f"insert_job: {name}   job_type: {'BOX' if is_box else 'CMD'}"]
        defaults = {} if is_box else {"command": f"./{name}.sh", "machine": "localhost"}
        lines += [f"{key}: {value}" for key, value in defaults.items() if f"; {key}:" not in job]
        lines += attributes
    return "\n".join(lines) + "\n"


def at(times):
    return f'date_conditions: 1; days_of_week: all; start_times: "{times}"'
