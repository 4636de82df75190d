"""From Python 3.14, annotations are evaluated late, and a field hides a type that has the same name."""

import ast

from tests.checkout import CHECKOUT


def hidden_types(source):
    for node in ast.walk(ast.parse(source)):
        if isinstance(node, ast.ClassDef):
            fields = [each for each in node.body if isinstance(each, ast.AnnAssign)]
            members = {field.target.id for field in fields} | {each.name for each in node.body if hasattr(each, "name")}
            used = {each.id for field in fields for each in ast.walk(field.annotation) if isinstance(each, ast.Name)}
            yield from (f"{node.name}.{name}" for name in members & used)


def test_no_member_of_a_class_hides_the_type_of_a_field():
    assert list(hidden_types("class Run:\n    date: date")) == ["Run.date"]
    files = [file for folder in ("engine", "projections", "adapters") for file in (CHECKOUT / folder).rglob("*.py")]
    assert [name for file in files for name in hidden_types(file.read_text())] == []
