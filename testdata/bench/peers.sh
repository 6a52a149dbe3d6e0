#!/usr/bin/env bash
# Installs the programs that galley is measured beside into the folder $1, each in a Python 3.12 environment of its own.
set -euo pipefail
mkdir -p "$1"
dir=$(cd "$1" && pwd)

conda() {
	if ! command -v micromamba >/dev/null; then
		echo "$0: needs $3, or micromamba to install it from conda-forge" >&2
		exit 1
	fi
	micromamba create --quiet --yes --prefix "$dir/$1" --channel conda-forge "$2"
}

python=python3.12
if ! "$python" -c '' 2>/dev/null; then
	python=$dir/python/bin/python
	[ -x "$python" ] || conda python python=3.12 python3.12
fi

for package in harbor==0.26.0 agentcompass==1.0.1 swebench==5.0.2; do
	venv=$dir/${package%==*}
	[ "$(cat "$venv/installed" 2>/dev/null)" = "$package" ] && continue
	echo "installing $package" >&2
	"$python" -m venv --clear "$venv"
	"$venv/bin/pip" install --quiet --disable-pip-version-check "$package"
	echo "$package" >"$venv/installed"
done

# Harbor calls "docker compose". The peers run with this folder as Docker's settings, and so with this plugin.
if [ ! -x "$dir/docker/cli-plugins/docker-compose" ]; then
	conda compose docker-compose=2 "docker-compose 2 as $dir/docker/cli-plugins/docker-compose"
	mkdir -p "$dir/docker/cli-plugins"
	ln -sf "$dir/compose/bin/docker-compose" "$dir/docker/cli-plugins/"
fi
