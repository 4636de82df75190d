"""A workflow that fans out over the result of its first job."""

from tests.rules.harness import giving

DEFINITIONS = """
jobs:
  Split: {run: split}
  Each: {run: [each, "[[FILE]]"], parameters: {ITEM: null, FILE: "[[ITEM]].csv"}}
  Merge: {run: [merge, "[[$RESULT(Each,rows)]]"]}
  Other: {run: other}
workflows:
  W:
    jobs:
      Split: {}
      Each: {after: Split, for_each: {job: Split, result: items, as: ITEM, limit: 2}}
      Merge: {after: Each}
"""
ONE_AT_A_TIME = """
jobs: {Split: {run: x}, Each: {run: x, parameters: {ITEM: null}, %s}, Sum: {run: x}, Send: {run: x}}
workflows:
  W:
    jobs:
      Split: {}
      Each: {after: Split, for_each: {job: Split, result: items, as: ITEM, limit: 1}}
      Sum: {after: Each}
      Send: {after: Sum}
"""
SPLIT = """
jobs:
  Split: {run: x}
  Each: {run: x, parameters: {ITEM: null}}
  Sum: {run: [sum, "[[$RESULT(Split,rows)]]"]}
workflows:
  W:
    jobs:
      Split: {}
      Each: {after: Split, for_each: {job: Split, result: items, as: ITEM}}
      Sum: {after: [Split, Each]}
"""


def launched(sim, program="each", after=0):
    requests = (each for each in sim.entries("task.requested") if each.position > after and each.arguments)
    return [each.arguments[1] for each in requests if each.arguments[0] == program]


def split_gives(sim, *items, exit=0):
    sim.outcomes["Split"] = giving(exit, rows=len(items), items=list(items))
