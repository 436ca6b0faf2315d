# What every run of the fault suite is. Each line that it appends to the file of marks is one write.
here=${0%/*}
mark() { echo "${3:-$EPOCHREALTIME}|$OSTLER_RUN|$OSTLER_NODE|$1|$OSTLER_JOB|$OSTLER_TASK|$2" >>"$here/marks"; }

# A keeper can be killed between starting a run and the run's first line.
# The time is read first, so a keeper that is found alive was alive then.
now=$EPOCHREALTIME
mapfile -d '' parent 2>/dev/null <"/proc/$PPID/cmdline"
if [ "${parent[1]}" = keeper ]; then mark began '' "$now"; else mark began orphan; fi
for name in OSTLER_URL OSTLER_TOKEN OSTLER_JOIN OSTLER_HOME; do
	[ -z "${!name}" ] || mark credentials $name
done

case $1 in
task) # SECONDS CODE
	sleep "$2"
	mark ended "$3"
	exit "$3"
	;;
condemn)
	echo "$OSTLER_TARGETS: {msg: no disk}" >"$ANSIBLE_FAILURE_LOG"
	mark condemned "$OSTLER_TARGETS"
	mark ended 1
	exit 1
	;;
singleton)
	exec 9>"$here/singleton"
	flock -n 9 || mark twin
	;;
esac
# An instance names its run, and ends by itself if the suite is killed.
exec -a "$here/instance/$OSTLER_RUN" tail -f /dev/null --pid "$2"
