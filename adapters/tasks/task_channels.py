"""How a task's process tells the keeper its description and its result. It is light, for tasks to import."""

# Every task has its own value for this, and its descendants inherit it wherever they move.
DESCRIPTION_VARIABLE = b"LATCHLOG_DESCRIPTION_FILE"
# How much of a description is looked at. It fits in the smallest pipe, so a worker never blocks writing it.
RAW_DESCRIPTION_BYTES = 8192
# Opens the description of a forked task that could not begin. No text holds this byte. The keeper makes it the error.
NOT_BEGUN = b"\xff"
CANNOT_ENTER = b"cannot enter the directory %s: %s"

RESULT_VARIABLE = b"LATCHLOG_RESULT_FILE"
# A task's result file lies beside its description file.
RESULT_SUFFIX = b".result"
# Given where no result can be collected. Writing to it fails, with an error that quotes it.
RESULT_REFUSED = b"/dev/null/run_as-keeps-no-result-until-the-keeper-from-before-the-upgrade-is-idle"
# Opens a result that is any JSON value, as in RFC 7464. Without it, only an object or a list is read as JSON.
JSON_MARK = b"\x1e"
# Opens the description of a Python task that did its work, but whose result was lost. The keeper makes it the error.
RESULT_NOT_STORED = "its result could not be stored: "
