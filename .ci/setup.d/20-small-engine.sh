# shellcheck shell=bash
# A Docker engine whose disk is 64 MiB, for the tests that fill one.
small_engine() {
	local rig=$GALLEY_CI_KIT/rigs/docker-rig dir=$GALLEY_CI_CACHE/small-engine
	mkdir -p "$dir/data"
	# shellcheck disable=SC2016 # the inner shell expands them
	DOCKER_RIG_DIR=$dir unshare --mount sh -c 'mount -t tmpfs -o size=64m small "$1/data" && cd / && bash "$2" up' sh "$dir" "$rig" >/dev/null
	export GALLEY_TEST_SMALL_DOCKER=unix://$dir/docker.sock
	"$DOCKER_RIG_BIN/docker" save rig/busybox | "$DOCKER_RIG_BIN/docker" --host "$GALLEY_TEST_SMALL_DOCKER" load --quiet
}
small_engine
