# Prints the id of a git tree that holds the exact bytes of the files in $repo.
#
# The tree is kept in a repository of its own at $store, so it does not depend on what the agent does to .git, and no
# setting or attribute of the task's repository converts anything.
cd "$repo" || exit
export HOME="$store" XDG_CONFIG_HOME="$store" GIT_CONFIG_NOSYSTEM=1 LC_ALL=C
unset GIT_DIR GIT_WORK_TREE GIT_INDEX_FILE GIT_OBJECT_DIRECTORY GIT_CONFIG_GLOBAL GIT_DIFF_OPTS

ours() { git --git-dir="$store" --work-tree=. "$@"; }
theirs() { git --git-dir=.git --work-tree=. "$@"; }

if [ -n "$first" ]; then
	if [ -z "$(ls -A)" ]; then
		echo "$repo is empty: the image must hold the repository there" >&2
		exit 1
	fi
	git init -q --bare --template= "$store" && mkdir -p "$store/info" || exit
	ours config core.looseCompression 0
	echo '* -text -filter -ident -working-tree-encoding !eol !diff' >"$store/info/attributes"
	if [ -e .git ]; then
		# What is ignored now stays so, even if the agent rewrites .gitignore.
		theirs --no-optional-locks status --porcelain -z --ignored=matching 2>/dev/null | tr '\0' '\n' |
			sed -n -e 's/[][*?\\]/\\&/g' -e 's/ $/\\ /' -e 's|^!! |/|p' >"$store/info/exclude"
		cat .git/info/exclude >>"$store/info/exclude" 2>/dev/null
		# A file that is tracked counts even if a pattern matches it.
		theirs ls-files -z --cached --ignored --exclude-standard | ours update-index -z --add --remove --stdin
	fi
fi

# Status 1 means that something was passed over, such as a nested repository with no commit.
ours add --all --ignore-errors . || [ $? = 1 ] || exit
ours write-tree
