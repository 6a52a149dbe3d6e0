#!/usr/bin/env bash
# Installs galley in each way that the docs give, and uses each binary far from any source. The release is made
# from the working tree, and the others from the last commit. All share make build's flags, and so its cache.
set -euo pipefail
cd "$(dirname "$0")/.."

work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT

fail() {
	echo "check-install: $1" >&2
	exit 1
}

# try BINARY VERSION runs the demo and a recipe's tests in an empty folder.
try() (
	cd "$(mktemp -d "$work/try.XXXXXX")"
	export GALLEY_CACHE_DIR=$PWD/cache
	[ "$("$1" --version)" = "galley version $2" ] || fail "$("$1" --version), want $2"
	summary=$("$1" run demo oracle --format json 2>log) || fail "$(cat log)"
	[[ $summary == *'"total":3,"passed":3,'* ]] || fail "the demo gave $summary"
	"$1" recipe new company >/dev/null
	"$1" recipe test company
)

echo "-- a release archive ($SECONDS s in)"
os=$(go env GOHOSTOS) arch=$(go env GOHOSTARCH)
make dist DIST="$work/dist" VERSION=v0.0.0-check PLATFORMS="$os/$arch"
(cd "$work/dist" && shasum -a 256 -c checksums.txt && tar -xzf galley_*.tar.gz)
release=$work/dist/galley_v0.0.0-check_${os}_$arch
cmp LICENSE "$release/LICENSE"
grep -q '^==== go.starlark.net@' "$release/THIRD_PARTY_NOTICES" || fail "the notices are incomplete"
[ "$(wc -c <"$release/galley")" -lt 70000000 ] || fail "the binary is over 70 MB: see Size and build time in docs/architecture.md"
if [ "$os" = linux ] && ldd "$release/galley" >/dev/null 2>&1; then
	fail "the binary is not static"
fi
try "$release/galley" v0.0.0-check

# try_python VENV VERSION also runs the demo from Python, with nothing of the environment on the PATH.
try_python() (
	try "$1/bin/galley" "$2"
	cd "$(mktemp -d "$work/try.XXXXXX")"
	passed=$(GALLEY_CACHE_DIR=$PWD/cache "$1/bin/python" -c 'import galley; print(galley.run("demo", "oracle").passed)')
	[ "$passed" = 3 ] || fail "from Python, the demo passed $passed"
)

echo "-- a wheel ($SECONDS s in)"
python3 -m venv "$work/venv"
"$work/venv/bin/pip" install --quiet --no-index "$work"/dist/galley-*.whl
try_python "$work/venv" v0.0.0-check

echo "-- a clone ($SECONDS s in)"
origin=$work/galley.git
git init -q --bare --initial-branch main "$origin"
git -C "$origin" fetch -q --update-shallow "file://$PWD" HEAD:main
git clone -q "file://$origin" "$work/clone"
make -C "$work/clone" build
mv "$work/clone/bin/galley" "$work/from-clone"
version=$(git -C "$work/clone" describe --tags --always)
"$work/venv/bin/pip" install --quiet --force-reinstall "$work/clone/cmd/python"
rm -rf "$work/clone"
try "$work/from-clone" "$version"
try_python "$work/venv" "$version"

# This builds from the module's zip, which may lack files that a clone has, and it refuses a go.mod with a replace.
echo "-- go install ($SECONDS s in)"
module=$(go list -m) commit=$(git rev-parse HEAD) flags="$(go env GOFLAGS) $(make -s flags)"
export GOPRIVATE=$module GIT_CONFIG_COUNT=1 GIT_CONFIG_KEY_0="url.file://$origin.insteadOf" GIT_CONFIG_VALUE_0="https://$module"
cd "$work"
GOBIN=$work/gobin CGO_ENABLED=0 GOFLAGS=$flags go install -ldflags '-s -w' "$module/cmd/galley@$commit"
try "$work/gobin/galley" "$(go list -m -f '{{.Version}}' "$module@$commit")"
echo "-- done ($SECONDS s in)"
