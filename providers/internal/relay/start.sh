# Writes a program to a file and becomes it. The caller sets galley_amd64 and galley_arm64, the program for each
# processor as a format for printf; galley_folders, the ones to try; and galley_name, the file's.
# The work is done in a subshell, so that the program starts with the variables and the umask that this shell was given.

galley_file=$(
	PATH=/usr/bin:/bin:$PATH
	machine=$(uname -m) || exit
	case $machine in
	x86_64) program=$galley_amd64 ;;
	aarch64 | arm64) program=$galley_arm64 ;;
	*) echo "its processor is $machine, and must be x86_64 or aarch64" >&2; exit 1 ;;
	esac

	set -C # write through no link that another user has left
	umask 077
	for folder in $galley_folders; do
		file=${folder%/}/$galley_name
		[ -w "$folder" ] || continue
		# A failed exec would end the shell, so a trial run comes first.
		if (printf "$program" >"$file" && chmod 700 "$file" && "$file") 2>/dev/null; then
			echo "$file"
			exit
		fi
		rm -f "$file" 2>/dev/null
	done
	echo "a program cannot be written and run in any of $galley_folders" >&2
	exit 1
) || exit
exec "$galley_file" "$galley_file"
