"""OpCon's text commands that have no counterpart here, each with what to use instead."""

_EDIT = "definitions change only by `latchlog apply`; "
_TARGET = "declare a target under targets, and name it in $NOTIFY:EMAIL"
_TRACKING = "only jobs that the engine starts are tracked; have the other system send $EVENT:RAISE, and wait for that"

INSTEAD_OF = {
    "$JOB:MACHGRP": _EDIT + "edit the job's agent, or take one agent out of service with $MACHINE:STATUS",
    "$JOB:MAXRUNTIME": _EDIT + "edit the job's max_run_time or timeout",
    "$JOB:USER": _EDIT + "edit the job's run_as",
    **dict.fromkeys(("$JOB:TAGADD", "$JOB:TAGDEL", "$JOBMASTER:TAGADD", "$JOBMASTER:TAGDEL"), _EDIT + "edit its tags"),
    "$JOBMASTER:BUILDSTATE": _EDIT + "edit the job's frequencies, or use $JOB:HOLD or $JOB:SKIP once it is built",
    "$JOB:DELETE": "the log keeps every job; use $JOB:CANCEL, or $JOB:SKIP to let those after it run",
    **dict.fromkeys(("$JOB:QUESTATE", "$JOB:QUEUED", "$JOB:TRACK"), _TRACKING),
    "$MACHINE:MAXJOBS": "give the machine's jobs a resource in their uses, and change that with $RESOURCE:SET",
    "$NOTIFY:COMMAND": "define a job that runs the program, and use $JOB:ADD",
    **dict.fromkeys(("$NOTIFY:NETSEND", "$NOTIFY:SNMP", "$NOTIFY:SPOAL", "$NOTIFY:SPOCO"), _TARGET),
    "$NOTIFY:TASKS": "use `latchlog report jobs`",
    **dict.fromkeys(("$RESOURCE:DEL", "$RESOURCE:RENAME"), _EDIT + "edit resources"),
    "$THRESHOLD:RENAME": "set the new name with $THRESHOLD:SET, and delete the old with $THRESHOLD:DEL",
    **{f"$TOKEN:{verb}": f"use $PROPERTY:{verb}" for verb in ("ADD", "SET", "DELETE")},
    **dict.fromkeys(("$SCHEDULE:CHECK", "$SCHEDULE:CHECKALL"), "use `latchlog validate` and `latchlog forecast`"),
    "$SCHEDULE:DELETE": "the log keeps every run; use $SCHEDULE:CANCEL",
    "$SCHEDULE:START": "a run starts once it is built and its waits are met; use $SCHEDULE:RELEASE or $JOB:START",
}
