"""Each report, whole, as a CSV file."""

from functools import partial
from typing import get_args

from latchlog.adapters.http.calls import MOST_LISTED, Call, Chunks, Params, Route
from latchlog.adapters.http.routes.reads import arguments_in, params_of
from latchlog.adapters.protocol.arguments import NO_LIMIT
from latchlog.adapters.protocol.reads import READS, Read
from latchlog.adapters.protocol.spreadsheets import report_heading, report_lines
from latchlog.engine.reads.paging import pages

# Without it, Excel reads the file in the machine's own code page.
BYTE_ORDER_MARK = "\ufeff"


def _route(read: Read) -> Route:
    (kind,) = get_args(read.signature.return_annotation)

    async def handler(call: Call, params: Params) -> Chunks:
        """Every row of the report, as `latchlog report --csv` prints it, after a byte order mark."""
        return chunks(call, params)

    async def chunks(call: Call, params: Params) -> Chunks:
        # The heading goes with the first rows, so that a request that is refused gets its status.
        heading = BYTE_ORDER_MARK + report_heading(kind)
        fetch = partial(call.node.reads.answer, read.name, call.scope)
        arguments = arguments_in(params)
        if not read.paged:
            yield (heading + report_lines(await fetch(**arguments))).encode()
            return
        async for rows in pages(fetch, limit=NO_LIMIT, size=MOST_LISTED, **arguments):
            yield (heading + report_lines(rows)).encode()
            heading = ""

    handler.__name__ = f"get_{read.name}_csv"
    handler.__annotations__["params"] = params_of(read, without=["limit"])
    return Route("GET", f"{read.path}.csv", handler, "read", narrows=read.narrows, media="text/csv; charset=utf-8")


ROUTES = [_route(read) for read in READS.values() if read.path.startswith("/v1/reports/")]
