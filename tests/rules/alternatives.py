"""A job with a wait to fill in, and events with and without keys."""

EITHER = """
events: {Main: {}, Spare: {}, Go: {}, Dated: {keyed: date}}
jobs: {Rates: {run: x, wait: %s}}
"""
