# Runs its arguments as the user in $1, written as Docker takes it: NAME or UID, then perhaps :GROUP or :GID.
# Its variables have a prefix so that they replace none of the image's.

galley_fail() { echo "galley-user: $*" >&2; exit 125; }
galley_tool() { galley_tool=$(PATH=/usr/bin:/bin:/usr/sbin:/sbin:$PATH; command -v "$1"); }
galley_number() { case $1 in '' | *[!0-9]*) return 1 ;; esac; }

galley_user=${1%%:*} galley_group=
case $1 in *:*) galley_group=${1#*:} ;; esac
shift

while read -r galley_a galley_b galley_c; do
	case $galley_a in Uid:) galley_own_uid=$galley_b ;; Gid:) galley_own_gid=$galley_b ;; esac
done </proc/self/status
[ "$galley_user:$galley_group" != "$galley_own_uid:" ] || exec "$@"

galley_name= galley_uid=$galley_user galley_gid=0 galley_home=/
[ -r /etc/passwd ] && while IFS=: read -r galley_a galley_x galley_b galley_c galley_x galley_d galley_x || [ -n "$galley_a" ]; do
	if [ "$galley_user" = "$galley_a" ] || [ "$galley_user" = "$galley_b" ]; then
		galley_name=$galley_a galley_uid=$galley_b galley_gid=$galley_c galley_home=${galley_d:-/}
		break
	fi
done </etc/passwd
galley_number "$galley_uid" || galley_fail "the image has no user $galley_user"

galley_primary=$galley_gid galley_gid=${galley_group:-$galley_gid} galley_others=
[ -r /etc/group ] && while IFS=: read -r galley_a galley_x galley_b galley_c || [ -n "$galley_a" ]; do
	[ -n "$galley_group" ] && [ "$galley_group" = "$galley_a" ] && galley_gid=$galley_b
	[ -n "$galley_name" ] && case ,$galley_c, in *,"$galley_name",*) galley_others=$galley_others,$galley_b ;; esac
done </etc/group
galley_number "$galley_gid" || galley_fail "the image has no group $galley_group"
[ "$galley_gid" = "$galley_primary" ] || galley_others=

[ "$galley_uid" = "$galley_own_uid" ] && { [ -z "$galley_group" ] || [ "$galley_gid" = "$galley_own_gid" ]; } && exec "$@"
[ "$galley_own_uid" = 0 ] || galley_fail "not root $galley_own_uid:$galley_own_gid"

# util-linux has a setpriv that does it all. BusyBox's cannot change ids, and its su takes only a name.
export HOME="$galley_home"
if galley_tool setpriv && "$galley_tool" --reuid=0 /bin/sh -c : 2>/dev/null; then
	exec "$galley_tool" --reuid="$galley_uid" --regid="$galley_gid" --groups="$galley_gid$galley_others" -- "$@"
elif [ -n "$galley_name" ] && [ "$galley_gid" = "$galley_primary" ] && galley_tool su; then
	exec "$galley_tool" -m -s /bin/sh -- "$galley_name" -c 'exec "$@"' sh "$@"
elif galley_tool nsenter; then
	exec "$galley_tool" -F -S "$galley_uid" -G "$galley_gid" -- "$@"
fi
galley_fail "the image has no setpriv, su or nsenter that can run a command as the user $galley_user"
