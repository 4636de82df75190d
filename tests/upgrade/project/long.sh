# Notes each start, with the keeper's process id, and runs until it is told to finish.
echo "before"
echo "$PPID" >> "$NAME.starts"
until [ -e "$NAME.go" ] || [ -e all.go ] || [ ! -e long.sh ]; do sleep 0.1; done
echo "after"
echo "$NAME is done" > "$LATCHLOG_DESCRIPTION_FILE"
echo "$$" >> "$NAME.ends"
