#!/bin/sh
# Runs this task's share of the tests, and leaves their report in reports/.
set -eu
# The example has no go.mod, since Go would not embed it in ostler.
[ -e go.mod ] || go mod init example.com/roman 2>/dev/null
all=$(go test -list '^Test' ./...)
share=$(echo "$all" | grep '^Test' | sort -u | awk "(NR - 1) % $OSTLER_TASKS == $OSTLER_TASK" | paste -sd '|' -)
mkdir -p reports
status=0
go test -v -count=1 -run "^($share)\$" ./... >reports/tests.txt 2>&1 || status=$?
cat reports/tests.txt
exit $status
