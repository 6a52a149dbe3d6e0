# Prepares a new sandbox, and prints what galley must know of it as NUL-ended records:
# the owner, the shell, its folder, the disk's room, the variables before and after .bashrc, the sessions that the image
# started and, if it runs anything but the keep-alive, the coredump_filter that commands start with.
# Its parent, if it has one here, is galley's channel. The caller sets idle: the command lines of the keep-alive's
# processes, with nothing between their words.

# This script runs in every sandbox, so it starts no program where a builtin will do.
while read -r key _ effective _; do
	case $key in Uid:) owner=$effective ;; Gid:) owner=$owner:$effective && break ;; esac
done </proc/self/status
[ "${owner%:*}" != 0 ] || make_dirs "$owner" || exit
shell=$(command -v bash) || shell=/bin/sh
printf '%s\0%s\0%s\0' "$owner" "$shell" "$PWD"
(disk_room) 2>/dev/null
printf '\0'

# The probe is interactive, as many a .bashrc returns early otherwise. It is read to an empty record, not to the end
# of the stream, which a daemon that .bashrc starts would hold open.
[ "$shell" != /bin/sh ] && [ -r "$HOME/.bashrc" ] && "$shell" -c '
	dump="for n in \$(compgen -e); do printf \"%s\\0\" \"\$1\$n=\${!n}\"; done"
	set -- -
	eval "$dump"
	while IFS= read -r -d "" -t 10 entry && [ -n "$entry" ]; do printf "%s\0" "$entry"; done \
		< <(exec "$BASH" -ic "set -- +; { $dump; printf \"\\0\"; } >&3" 3>&1 >/dev/null 2>&1 </dev/null)
' 2>/dev/null

dir=/proc/$$ busy=
read_stat
ours=$session
for dir in /proc/[0-9]*; do
	read_stat || continue
	printf 's%s\0' "$session"
	{ IFS= read -r words <"$dir/cmdline"; } 2>/dev/null
	[ "$session" = "$ours" ] || [ "$pid" = "$PPID" ] || [ "$state" = Z ] || has "$idle" "$words" || busy=yes
done
if [ -n "$busy" ]; then
	{ read -r filter </proc/self/coredump_filter && echo "0x$filter" >/proc/self/coredump_filter && printf 'f%s\0' "$filter"; } 2>/dev/null
fi
exit 0
