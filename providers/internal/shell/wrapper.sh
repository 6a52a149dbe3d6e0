# Runs galley_command, then prints a trailer: galley_tag, the exit status and the count of out-of-memory kills.
# The trailer, not the end of the stream, ends a command, since a background process may hold the stream open.

# A cat that the command kills, as with pkill cat, is replaced. Once galley hangs up, cat meets a broken pipe, and the
# last one keeps a background process from dying of that too.
galley_relay() {
	PATH=/usr/bin:/bin:$PATH
	until cat; do
		case $? in 129 | 130 | 137 | 143) ;; *) exec cat >/dev/null ;; esac
	done 2>/dev/null
}

galley_run() {
	(galley_command) 3>&-
	galley_status=$?
	galley_kills=0
	for galley_file in /sys/fs/cgroup/memory.events /sys/fs/cgroup/memory/memory.oom_control; do
		[ -r $galley_file ] && while read -r galley_key galley_count; do
			[ "$galley_key" = oom_kill ] && galley_kills=$galley_count
		done <$galley_file
	done
	printf '\036%s %s %s\n' "$galley_tag" "$galley_status" "$galley_kills"
}

if [ -n "$galley_merge" ]; then
	galley_run 2>&1 | galley_relay
else
	{ { galley_run; printf '\036%s\n' "$galley_tag" >&2; } 2>&1 >&3 | galley_relay >&2 3>&-; } 3>&1 | galley_relay
fi
