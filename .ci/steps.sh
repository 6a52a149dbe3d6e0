# shellcheck shell=bash
# How .ci/run times its steps, and runs some of them beside the others. It needs set -e.

# step NAME COMMAND... runs the command in this shell, so it may set variables. The CPU time leaves out Docker's.
step() {
	printf '\n== %s (%d s in)\n' "$1" "$SECONDS"
	TIMEFORMAT="== ${1//%/%%} took %0R s, with %0U + %0S s of CPU"
	time "${@:2}"
}

# in_background COMMAND... starts the one background job. Its output is shown when it ends, or when the run does.
in_background() {
	background_log=$(mktemp)
	set -m # for a process group of its own
	"$@" </dev/null >"$background_log" 2>&1 &
	background=$!
	set +m
	trap 'kill -- "-$background" 2>/dev/null || true; show_background "was stopped"' EXIT
}

# await_background fails if the job did.
await_background() {
	local status=0
	wait "$background" || status=$?
	trap - EXIT
	show_background "ended with status $status"
	return "$status"
}

show_background() {
	printf '\n==== In the background:\n'
	cat "$background_log"
	printf '\n==== The background job %s (%d s in)\n' "$1" "$SECONDS"
	rm "$background_log"
}
