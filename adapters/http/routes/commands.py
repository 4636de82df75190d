"""Commands, one at a time or in batches."""

import re

from latchlog.adapters.access.commands import deny_forbidden
from latchlog.adapters.http.calls import Call, Route
from latchlog.adapters.http.errors import problem_for
from latchlog.adapters.protocol.problems import ProblemDocument
from latchlog.engine.model.commands import Command, Receipt, SetProperty
from latchlog.engine.model.errors import Refused
from latchlog.engine.runtime import admission

_is_array = re.compile(rb"\s*\[").match


async def execute(call: Call) -> Receipt | list[Receipt | ProblemDocument]:
    """Carry out a command, or an array of them in order.

    The answer comes once the entries are durable. An array gets a receipt or a problem document for each command."""
    body = await call.body()
    engine, caller = call.engine, call.caller
    if _is_array(body):
        results = await execute_all(call, admission.parse_many(body, engine.runtime.limits))
        return [problem_for(caller, each) if isinstance(each, Refused) else each for each in results]
    commands = [admission.parse(body, engine.runtime.limits)]
    denials = await deny_forbidden(engine.runtime, caller, commands)
    (command,), call.refusal_logged = commands, True
    if denials:
        engine.runtime.note_refusal(caller.name, denials[0], command)
        raise denials[0]
    if type(command) is SetProperty:
        command = await engine.sealed(command)
    receipt: Receipt = await engine.runtime.submit(command, caller.name)
    return receipt


async def execute_all(call: Call, commands: list[Command | Refused]) -> list[Receipt | Refused]:
    """Carries out those of the admitted commands that the caller may give. The runtime logs the refusals."""
    for index, denial in (await deny_forbidden(call.engine.runtime, call.caller, commands)).items():
        commands[index] = denial
    return await call.engine.execute_admitted(commands, call.caller.name)


EXECUTE = Route("POST", "/v1/commands", execute, "raise", narrows=True, body=Command | list[Command])
ROUTES = [EXECUTE]
