"""Ways to read the tree of reasons that `why` gives."""


def walk(reason):
    return [reason, *(each for cause in reason.because for each in walk(cause))]


def told(*reasons):
    return "\n".join(each.text for reason in reasons for each in walk(reason))


def line(reason):
    return [each.type for each in first_line(reason)]


def first_line(reason):
    """The reason, its first cause, the first cause of that, and so on."""
    return [reason, *(first_line(reason.because[0]) if reason.because else [])]
