# Finds the processes that galley's commands started. It uses builtins alone, as the sandbox may be unable to fork.
# The caller sets marker, the start of the entry that their environment holds, carrier, the same for the driver's own
# processes, channels, the pids of galley's programs that start commands, spared, the image's own sessions, and brand,
# which is 0 or is explained at is_branded. This script's parent may be a channel too new to be among those.

# Sets pid, state, parent and session for the process at $dir. Its name may hold anything, even a new line.
read_stat() {
	pid=${dir#/proc/} stat=
	{ while read -r line; do stat=$line; done <"$dir/stat"; } 2>/dev/null
	set -- ${stat##*) }
	state=$1 parent=$2 session=$4
	[ -n "$session" ]
}

environment_holds() {
	{
		while IFS= read -r line || [ -n "$line" ]; do
			case $line in *"$1"*) return 0 ;; esac
		done <"$dir/environ"
	} 2>/dev/null
	return 1
}

is_marked() { environment_holds "$marker"; }

# One of the driver's own, which carry a command's streams where the service has none. No other user can pass for one.
is_carrier() { [ -n "$carrier" ] && [ -O "$dir" ] && environment_holds "$carrier"; }

has() { case " $1 " in *" $2 "*) return 0 ;; esac; return 1; }

# An image that runs programs of its own may start a daemon at any time, with a new session, no parent and no
# variables, just as a command may. So there each command sets a bit of its coredump_filter, which says only what a core
# dump would hold. All that it starts inherits the bit, whatever user it becomes, and anyone can read it.
is_branded() { { read -r filter <"$dir/coredump_filter"; } 2>/dev/null && [ $((0x$filter & brand)) != 0 ]; }

# Where the image runs nothing, any process outside its sessions, wherever it hid.
of_any_command() {
	if [ "$brand" = 0 ]; then
		! has "$spared" "$session" || is_marked
	else
		is_branded || of_one_command
	fi && ! is_carrier
}

# A process that has the marker, or is the child or shares the session of one that was found.
of_one_command() { has "$found" "$parent" || has "$sessions" "$session" || is_marked; }

# Adds to $found each live process that passes the test $1, and fails if there was none to add.
scan() {
	more=
	for dir in /proc/[0-9]*; do
		if read_stat && [ "$state" != Z ] && ! has "1 $$ $PPID $channels $found" "$pid" && "$1"; then
			found="$found $pid" more=yes
			has "$spared $sessions" "$session" || sessions="$sessions $session"
		fi
	done
	[ -n "$more" ]
}

# Stops them all before killing any, so that none forks or loses its parent meanwhile.
kill_all() {
	found= sessions= rounds=0
	while scan "$1" && [ $((rounds += 1)) -le 100 ]; do kill -STOP $found 2>/dev/null; done
	kill -KILL $found 2>/dev/null
	return 0
}

# Looks again, as the last command's wrapper may be about to exit.
count() {
	for pause in 0.01 0.04 0.2 ''; do
		found=
		scan of_any_command && [ -n "$pause" ] && sleep "$pause" 2>/dev/null || break
	done
	set -- $found
	echo $#
}
