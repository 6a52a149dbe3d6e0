# Applies $patch to $base as SWE-bench Pro does, or exits with status $rejected.
cd "$repo" && git reset --hard "$base" && git checkout "$base" || exit 1
git apply --verbose "$patch" || exit "$rejected"
