"""Loads a file or a folder of them as one checked set of definitions."""

import os
from collections.abc import Iterator, Mapping
from contextlib import suppress
from datetime import date
from functools import partial
from hashlib import sha256
from pathlib import Path
from typing import Any

from msgspec import json
from msgspec.structs import replace

from latchlog.adapters.apps.app import App
from latchlog.adapters.definitions.conversion import Converter, type_info
from latchlog.adapters.definitions.from_python import documents_of, import_app, names_an_app, node_of
from latchlog.adapters.definitions.holiday_files import MOST_HOLIDAY_BYTES, read_holidays, with_holiday_files
from latchlog.adapters.definitions.nodes import Node, parse_documents, read_source
from latchlog.adapters.definitions.overlays import Overlay
from latchlog.adapters.definitions.scalars import find_name
from latchlog.adapters.definitions.shorthands import flatten_waits
from latchlog.engine.model.definitions import Definitions, FileRule
from latchlog.engine.model.errors import InvalidDefinitions, Problem
from latchlog.engine.model.limits import DEFAULT_LIMITS, Limits
from latchlog.engine.model.loaded import Loaded
from latchlog.engine.model.projects import SETTINGS
from latchlog.engine.rules.checks import check
from latchlog.engine.rules.checks.report import ProblemReport
from latchlog.engine.rules.text.walking import KeyPath

_SUFFIXES = (".yaml", ".yml", ".json")


def load(
    path: str | Path, limits: Limits = DEFAULT_LIMITS, *, overlay: str | Path | None = None, checks: bool = True
) -> Loaded:
    """Loads and checks a file, a folder or `module:app`. Raises `InvalidDefinitions` with every error and its line.

    Leave out the `checks` where they will be made beside other projects' definitions."""
    if names_an_app(path):
        app, file = import_app(os.fspath(path))
        loaded = load_object(app, limits, overlay=overlay, checks=checks)
        # An App's definitions can change while its module does not, so they are what counts as an edit.
        return replace(loaded, files=loaded.files | {file: sha256(json.encode(loaded.definitions)).hexdigest()})
    loader = _Loader(limits, overlay=overlay)
    if os.path.isdir(path):
        loader.add_folder(path)
    else:
        loader.add_file(path, skip_scenarios=False)
    if not loader.documents and not loader.report.problems:
        message = "holds no definitions; to define nothing on purpose, write {} in a .yaml file"
        raise InvalidDefinitions([Problem(message, file=str(path))])
    return loader.finish(checks=checks)


def load_object(
    written: App | Mapping[str, Any],
    limits: Limits = DEFAULT_LIMITS,
    *,
    overlay: str | Path | None = None,
    checks: bool = True,
) -> Loaded:
    """Like `load`, for an App or a mapping in a file's form. Paths are relative to the working directory."""
    loader = _Loader(limits, base_folder=os.getcwd(), overlay=overlay)
    if isinstance(written, App):
        for document, file in documents_of(written, on_problem=lambda problem: loader.skip([problem])):
            loader.add(document, file)
    else:
        try:
            document = node_of(written)
        except (TypeError, ValueError, RecursionError) as error:
            raise InvalidDefinitions([Problem(f"the definitions cannot be read: {error}")]) from None
        loader.add(document, None)
    return loader.finish(checks=checks)


def source_of(path: str | os.PathLike[str]) -> str:
    """How the log names the path that definitions came from."""
    return os.fsencode(Path(path).resolve()).decode(errors="replace")


def definitions_from(
    node: Node, file: str | Path | None = None, limits: Limits = DEFAULT_LIMITS, *, overlay: str | Path | None = None
) -> Loaded:
    """Like `load`, for definitions written inside `file`. Without one, paths are relative to the working directory."""
    loader = _Loader(limits, overlay=overlay)
    loader.add(node, None if file is None else str(file))
    return loader.finish()


class _Loader:
    """Joins documents into one set, and remembers where each part came from."""

    def __init__(self, limits: Limits, base_folder: str | None = None, overlay: str | Path | None = None) -> None:
        self.limits = limits
        self.base_folder = base_folder
        self.report = ProblemReport()
        self.documents = 0
        self.files: dict[str, str] = {}
        self.complete = True
        self.parts: dict[str, Any] = {}
        self.sources: dict[KeyPath, tuple[str | None, Node]] = {}
        self.data_folders: set[str | None] = set()
        self.overlay = None if overlay is None else self._read_overlay(str(overlay))

    def _read_overlay(self, file: str) -> Overlay:
        source = read_source(file, self.limits)
        self.files[os.path.abspath(file)] = sha256(source).hexdigest()
        absolute = partial(_absolute, folder=os.path.dirname(os.path.abspath(file)))
        return Overlay(file, parse_documents(source, file, self.limits), absolute, self.report)

    def add_folder(self, folder: str | Path) -> None:
        size_bytes = 0
        for file in self._files_under(folder):
            if self.overlay is not None and os.path.realpath(file) == self.overlay.path:
                continue
            size_bytes += os.path.getsize(file) if os.path.exists(file) else 0
            if size_bytes > self.limits.definitions_bytes:
                message = f"its files are larger than the limit of {self.limits.definitions_bytes:,} bytes"
                raise InvalidDefinitions([Problem(message, file=str(folder))])
            self.add_file(file, skip_scenarios=True)

    def _files_under(self, top: str | Path) -> Iterator[str]:
        def on_error(error: OSError) -> None:
            self.skip([Problem(f"can't be read: {error.strerror}", file=error.filename)])

        seen = set()
        for folder, subfolders, names in os.walk(top, onerror=on_error, followlinks=True):
            # A folder that a file rule watches or fills holds data, which may well be JSON.
            if os.path.realpath(folder) in seen or os.path.abspath(folder) in self.data_folders:
                subfolders.clear()
                continue
            seen.add(os.path.realpath(folder))
            subfolders[:] = sorted(name for name in subfolders if not name.startswith("."))
            for name in sorted(names):
                if name.lower().endswith(_SUFFIXES) and not name.startswith((".", "#", "~")):
                    yield os.path.join(folder, name)

    def add_file(self, file: str | Path, *, skip_scenarios: bool) -> None:
        duplicates: list[Problem] = []
        try:
            source = read_source(file, self.limits)
            documents = parse_documents(source, str(file), self.limits, duplicates)
        except InvalidDefinitions as error:
            self.skip(error.problems)
            return
        if not any(_child(document, "steps") for document in documents):
            self.report.problems += duplicates
            self.files[os.path.abspath(file)] = sha256(source).hexdigest()
            for document in documents:
                self.add(document, str(file))
        elif not skip_scenarios:
            message = "has steps, so it is a scenario and not definitions; run it with latchlog simulate"
            self.skip([Problem(message, file=str(file), line=documents[0].line)])

    def skip(self, problems: list[Problem]) -> None:
        self.report.problems += problems
        self.complete = False

    def _converted(self, document: Node, file: str | None, report: ProblemReport) -> Definitions:
        """Converts a document, and notes the folders that its file rules use."""
        if isinstance(document.value, dict):
            keys = {key: node for key, node in document.value.items() if not key.startswith(("x-", "$schema"))}
            document = Node(keys, document.line)
        base_folder = self.base_folder or (os.path.dirname(os.path.abspath(file)) if file else os.getcwd())
        document = with_holiday_files(document, lambda name: self._holidays_in(base_folder, name, file))
        definitions = Converter(file, report).read(document, type_info(Definitions), ())
        definitions = _with_absolute_paths(definitions, base_folder)
        for event in definitions.events.values():
            self.data_folders.update(folder for rule in event.files for folder in (rule.directory, rule.move_to))
        return definitions

    def add(self, document: Node, file: str | None) -> None:
        self.documents += 1
        if self.overlay is not None:
            # A folder that only another environment watches holds data all the same.
            if events := _child(document, "events"):
                self._converted(Node({"events": events}, document.line), file, ProblemReport())
            document = self.overlay.over(document)
        self._join(document, file)

    def _join(self, document: Node, file: str | None) -> None:
        definitions = self._converted(document, file, self.report)
        for section in Definitions.__struct_fields__:
            node = _child(document, section)
            if node is None or node.value is None:
                continue
            value = getattr(definitions, section)
            if isinstance(value, dict):
                for name, named in node.value.items() if isinstance(node.value, dict) else ():
                    if self._define((section, name), file, named):
                        self.parts.setdefault(section, {})[name] = value[name]
            elif self.parts.get(section) != value and self._define((section,), file, node):
                self.parts[section] = value

    def _holidays_in(self, folder: str, name: Node, file: str | None) -> list[date]:
        path = os.path.normpath(os.path.join(folder, os.path.expanduser(str(name.value))))
        try:
            with open(path, "rb") as opened:
                source = opened.read(MOST_HOLIDAY_BYTES + 1)
            self.files[path] = sha256(source).hexdigest()
            return read_holidays(source, path)
        except InvalidDefinitions as error:
            self.report.problems += error.problems
        except (OSError, ValueError) as error:
            message = f"the holiday file {name.value!r} can't be read: {getattr(error, 'strerror', error)}"
            self.report.problems.append(Problem(message, file=file, line=name.line))
        return []

    def _define(self, path: KeyPath, file: str | None, node: Node) -> bool:
        """Records where a name is defined. If it is defined already, reports that and returns False."""
        if path not in self.sources:
            self.sources[path] = (file, node)
            return True
        first_file, first = self.sources[path]
        message = self.report.sentence(path, f"is already defined at {first_file}:{first.line}; keep only one")
        self.report.problems.append(Problem(message, path, file=file, line=node.line))
        return False

    def finish(self, *, checks: bool = True) -> Loaded:
        if self.overlay is not None:
            self._join(self.overlay.rest(), self.overlay.file)
        problems = list(map(self._with_location, self.report.problems))
        definitions = Definitions(**self.parts)
        # With a file left out, every name it defines would be reported as unknown.
        if checks and self.complete:
            # What could not be converted is a placeholder, so problems in or around it would be false ones.
            unread = {problem.path for problem in problems if problem.path}
            around = {path[:length] for path in unread for length in range(1, len(path))}
            for problem in check(definitions, self.limits):
                path = problem.path
                if path not in around and not any(path[: end + 1] in unread for end in range(len(path))):
                    problems.append(self._with_location(problem))
        problems.sort(key=lambda problem: (problem.file or "", problem.line or 0))
        if errors := [problem for problem in problems if not problem.warning]:
            raise InvalidDefinitions(errors)
        return Loaded(
            definitions, problems, self.files, [name for name in SETTINGS if name in self.parts], self._with_location
        )

    def _with_location(self, problem: Problem) -> Problem:
        """Gives a problem found by the checks its file and line. One that lies in the overlay gets that file."""
        length = 2 if problem.path[:2] in self.sources else 1
        if problem.line is None and problem.path[:length] in self.sources:
            file, node = self.sources[problem.path[:length]]
            problem = replace(problem, file=file, line=line_of(node, problem.path[length:]))
        return problem if self.overlay is None else self.overlay.located(problem)


def line_of(node: Node, path: KeyPath) -> int:
    """The line that a path leads to. Steps that a shorthand left unwritten are passed over."""
    for step in path:
        node = _child(node, step) or node
        if step == "wait" and isinstance(node.value, list):
            with suppress(ValueError):
                node = flatten_waits(node)
    return node.line


def _child(node: Node, step: str | int) -> Node | None:
    items = node.value
    if isinstance(items, list) and isinstance(step, int):
        return items[step] if step < len(items) else None
    if isinstance(items, dict) and isinstance(step, str):
        return items.get(step) or items.get(find_name(step, items) or step)
    return None


def _absolute(path: str, folder: str) -> str:
    # A blank path stays blank, for the checks to refuse.
    return path and os.path.normpath(os.path.join(folder, path if "\0" in path else os.path.expanduser(path)))


def _with_absolute_paths(definitions: Definitions, folder: str) -> Definitions:
    absolute = partial(_absolute, folder=folder)

    def absolute_rule(rule: FileRule) -> FileRule:
        return replace(rule, directory=absolute(rule.directory), move_to=rule.move_to and absolute(rule.move_to))

    events = definitions.events.items()
    return replace(
        definitions,
        jobs={name: replace(job, directory=absolute(job.directory)) for name, job in definitions.jobs.items()},
        events={name: replace(event, files=tuple(map(absolute_rule, event.files))) for name, event in events},
    )
