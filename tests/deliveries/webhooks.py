"""An engine with one webhook, which is named `hook`."""

import latchlog
from tests.deliveries.helpers import EVENTS
from tests.folders import written


def hook(url, more=""):
    return f'{EVENTS}streams: {{hook: {{webhook: "{url}", {more}}}}}\n'


def opened(folder, url, more="", **options):
    return latchlog.open(folder / "home", written(folder, hook(url, more)), **options)
