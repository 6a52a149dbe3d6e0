# Prepares a new sandbox, and prints what galley must know of it as NUL-ended records:
# the owner, the shell, the sessions that the image started, and the variables before and after .bashrc.

owner=$(PATH=/usr/bin:/bin:$PATH; echo "$(id -u):$(id -g)")
[ "${owner%:*}" != 0 ] || make_dirs "$owner" || exit
shell=$(command -v bash) || shell=/bin/sh
printf '%s\0%s\0' "$owner" "$shell"

# The probe is interactive, as many a .bashrc returns early otherwise. It is read to an empty record, not to the end
# of the stream, which a daemon that .bashrc starts would hold open.
[ "$shell" != /bin/sh ] && [ -r "$HOME/.bashrc" ] && "$shell" -c '
	dump="for n in \$(compgen -e); do printf \"%s\\0\" \"\$1\$n=\${!n}\"; done"
	set -- -
	eval "$dump"
	while IFS= read -r -d "" -t 10 entry && [ -n "$entry" ]; do printf "%s\0" "$entry"; done \
		< <(exec "$BASH" -ic "set -- +; { $dump; printf \"\\0\"; } >&3" 3>&1 >/dev/null 2>&1 </dev/null)
' 2>/dev/null

for dir in /proc/[0-9]*; do
	read_stat && printf 's%s\0' "$session"
done
exit 0
