"""A nightly workflow of four jobs, each after the one before."""


def chain(a="", workflow=""):
    return f"""
    jobs: {{A: {{run: x, {a}}}, B: {{run: x}}, C: {{run: x}}, D: {{run: x}}}}
    workflows: {{W: {{jobs: {{A: {{}}, B: {{after: A}}, C: {{after: B}}, D: {{after: C}}}}, {workflow}}}}}
    schedules: {{S: {{cron: "0 20 * * *", build: W}}}}"""
