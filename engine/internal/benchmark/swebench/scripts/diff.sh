# Prints the patch between the trees $before and $after of $store. With $binary set, every file is taken for binary.
export HOME="$store" XDG_CONFIG_HOME="$store" GIT_CONFIG_NOSYSTEM=1
unset GIT_WORK_TREE GIT_INDEX_FILE GIT_OBJECT_DIRECTORY GIT_CONFIG_GLOBAL GIT_DIFF_OPTS
[ -z "$binary" ] || echo '* -diff' >>"$store/info/attributes"
git --git-dir="$store" diff-tree -r --patch --binary --no-renames --ignore-submodules=all "$before" "$after"
