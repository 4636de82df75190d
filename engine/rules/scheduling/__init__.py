"""What makes jobs and runs when their time or event comes: schedules, backfills and auto-submits."""
