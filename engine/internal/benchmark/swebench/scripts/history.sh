# Removes from $repo the commits that came after $base, which may hold the answer, and prints the number of them that
# it found and the number that are left.
cd "$repo" || exit
export GIT_DIR=.git
head=$(git rev-parse -q --verify HEAD 2>/dev/null) || { echo 0 0 && exit; }
git cat-file -e "$base^{commit}" 2>/dev/null || base=$head
since=$(git show -s --format=%ct "$base^{commit}") || exit

# Every object counts, since git fsck finds a commit that no ref names.
later() {
	git cat-file --batch-all-objects --buffer --batch-check='%(objecttype) %(objectname)' | sed -n 's/^commit //p' |
		git rev-list --count --max-age="$since" --stdin "^$head"
}

found=$(later) || exit
[ "$found" != 0 ] || { echo 0 0 && exit; }
{
	git for-each-ref --no-merged "$head" --format='option no-deref%0adelete %(refname)' | git update-ref --stdin
	rm -f .git/FETCH_HEAD .git/ORIG_HEAD .git/objects/info/commit-graph
	git reflog expire --expire=now --expire-unreachable=now --all
	git repack -a -d -q --window=0
	git prune --expire=now
} >&2
echo "$found $(later)"
