"""Commands, one at a time or in batches."""

import re

from latchlog.adapters.access.commands import deny_forbidden
from latchlog.adapters.http.calls import Call, Route
from latchlog.adapters.http.errors import problem_for
from latchlog.adapters.protocol.problems import ProblemDocument
from latchlog.engine.model.commands import Command, Receipt, SetProperty
from latchlog.engine.model.errors import Refused
from latchlog.engine.runtime import admission

is_array = re.compile(rb"\s*\[").match


async def execute(call: Call) -> Receipt | list[Receipt | ProblemDocument]:
    """Carry out a command, or an array of them in order.

    The answer comes once the entries are durable. An array gets a receipt or a problem document for each command."""
    body = await call.body()
    node = call.node
    caller = call.caller
    if is_array(body):
        results = await execute_all(call, admission.parse_many(body, node.runtime.limits))
        return [problem_for(call, each) if isinstance(each, Refused) else each for each in results]
    commands = [admission.parse(body, node.runtime.limits)]
    denials = await deny_forbidden(node.runtime, caller, commands)
    (command,) = commands
    call.refusal_logged = True
    if denials:
        node.runtime.note_refusal(caller.name, denials[0], command)
        raise denials[0]
    if type(command) is SetProperty:
        command = await node.sealed(command)
    receipt: Receipt = await node.runtime.submit(command, caller.name)
    return receipt


async def execute_all(call: Call, commands: list[Command | Refused]) -> list[Receipt | Refused]:
    """Carries out those of the admitted commands that the caller may give. The runtime logs the refusals."""
    for index, denial in (await deny_forbidden(call.node.runtime, call.caller, commands)).items():
        commands[index] = denial
    return await call.node.execute_admitted(commands, call.caller.name)


ROUTES = [Route("POST", "/v1/commands", execute, "raise", narrows=True, body=Command | list[Command])]
