"""The attributes that are known. A job with any other is left out, since that one might decide when it runs."""

CARRIED_OVER = frozenset(
    """
    job_type box_name condition description owner machine group application status
    command profile shell envvars std_in_file std_out_file std_err_file
    watch_file watch_interval watch_file_min_size watch_file_type watch_no_change
    date_conditions start_times start_mins days_of_week run_calendar exclude_calendar run_window timezone
    box_success box_failure box_terminator job_terminator auto_hold
    n_retrys term_run_time max_run_alarm max_exit_success success_codes fail_codes alarm_if_fail alarm_if_terminated
    resources job_load priority must_complete_times send_notification notification_emailaddress
    """.split()  # noqa: SIM905
)
# These don't bear on when or whether a job runs. Each is noted, with what to do instead.
NOTED = {
    "permission": "use tokens with scopes",
    "min_run_alarm": "there is no alert for a short run",
    "must_start_times": "use late_to_start_after",
    "heartbeat_interval": "tasks send no heartbeats",
    "avg_runtime": "durations are learnt from the first runs",
    "auto_delete": "the definition stays",
    "ulimit": "call ulimit in the command",
    "job_class": "use a queue",
    "notification_id": "use notify",
    "notification_msg": "edit the trigger's text",
    "notification_template": "edit the trigger's text",
    "notification_alarm_types": "list targets under alerts",
    "notification_emailaddress_on_alarm": "list targets under alerts",
    "notification_emailaddress_on_failure": "add a trigger that notifies",
    "notification_emailaddress_on_success": "add a trigger that notifies",
    "notification_emailaddress_on_terminated": "add a trigger that notifies",
    "service_desk": "list targets under alerts",
    **{f"svcdesk_{detail}": "list targets under alerts" for detail in ("attr", "desc", "imp", "pri", "sev")},
}
# These are harmless only while they are off.
UNSUPPORTED = {
    "chk_files": "check the free space in the command",
    "continuous": "use an event with a file rule",
    "elevated": "use run_as",
    "interactive": "tasks have no desktop",
    "watch_file_recursive": "watch each folder",
}
OF_OTHER_OBJECTS = frozenset({"type", "node_name", "max_load", "factor", "opsys", "res_type", "amount", "value"})
