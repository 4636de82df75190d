import pytest

from latchlog.adapters.cli.values import SIZE
from latchlog.engine.model.sizes import parse_size
from tests.rules.harness import loaded


@pytest.mark.parametrize(
    ("written", "in_options", "in_definitions"),
    [("7", 7, 7), ("64KiB", 65536, 65536), ("64KB", 65536, 64000), ("64k", 65536, 64000), ("1.5 kB", 1536, 1500)],
)
def test_options_and_definitions_take_the_same_spellings_and_keep_their_units(written, in_options, in_definitions):
    (rule,) = loaded(f"events: {{A: {{files: {{directory: in, min_size: {written}}}}}}}").events["A"].files
    assert (SIZE.convert(written, None, None), rule.min_size) == (in_options, in_definitions)


@pytest.mark.parametrize("written", ["", "KB", "1.5", "-1", "1e3", "3 pages", "9" * 16])
def test_what_is_not_a_size(written):
    with pytest.raises(ValueError, match="is not a size"):
        parse_size(written, kilo=1000)
