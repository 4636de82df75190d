"""A workflow that fans out over the result of its first job."""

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


def launched(sim, program="each", after=0):
    requests = (each for each in sim.entries("task.requested") if each.position > after and each.arguments)
    return [each.arguments[1] for each in requests if each.arguments[0] == program]
