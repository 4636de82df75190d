"""One schedule, `S`, that submits one job, `J`."""


def scheduled(cron, settings="", job=""):
    return f"jobs: {{J: {{{job}}}}}\nschedules: {{S: {{cron: '{cron}', submit: J, {settings}}}}}"


def times(sim, format="%H:%M"):
    return " ".join(job.requested.strftime(format) for job in sim.jobs())


def tell(sim, *verbs):
    for verb in verbs:
        sim.send(f"schedule.{verb}", schedule="S")


def backfill(sim, first="2027-02-19", last="2027-02-24", **fields):
    return sim.send("schedule.backfill", schedule="S", first=first, last=last, **fields)
