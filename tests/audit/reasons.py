"""Ways to read the tree of reasons that `why` gives."""


def walk(reason):
    return [reason, *(each for cause in reason.because for each in walk(cause))]


def told(*reasons):
    return "\n".join(each.text for reason in reasons for each in walk(reason))


def line(reason):
    return [reason.type, *(line(reason.because[0]) if reason.because else [])]
