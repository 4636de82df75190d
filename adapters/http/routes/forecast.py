"""The coming days."""

from datetime import datetime

from latchlog.adapters.http.calls import Call, Params, Route
from latchlog.engine.model.views import Forecast


class ForecastParams(Params, frozen=True):
    until: datetime


async def get_forecast(call: Call, params: ForecastParams) -> Forecast:
    """What will start from now to `until`, and what will be left waiting.

    No event comes from outside, and every task takes a minute and succeeds."""
    with call.service.until_closing():
        return await call.engine.forecast(params.until)


ROUTES = [Route("GET", "/v1/forecast", get_forecast, "read")]
