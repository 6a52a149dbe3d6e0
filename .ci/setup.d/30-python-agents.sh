# shellcheck shell=bash
# A Python that has the upstream agents, at the versions that engine/internal/agents pins.
python_agents() {
	local dir=$GALLEY_CI_CACHE/python-agents python=3.12
	local packages=(harbor==0.26.0 mini-swe-agent==2.4.6 litellm==1.114.2)
	export GALLEY_TEST_PYTHON=$dir/venv/bin/python GALLEY_TEST_UV=$dir/uv/bin/uv
	[ -x "$GALLEY_TEST_PYTHON" ] && [ "$(cat "$dir/installed" 2>/dev/null)" = "${packages[*]}" ] && return
	rm -rf "$dir"
	python3 -m venv "$dir/uv"
	"$dir/uv/bin/pip" install --quiet uv
	if command -v micromamba >/dev/null; then # otherwise uv finds or fetches one
		micromamba create --quiet --yes --prefix "$dir/python" --channel conda-forge "python=$python"
		python=$dir/python/bin/python
	fi
	"$dir/uv/bin/uv" venv --quiet --no-project --python "$python" "$dir/venv"
	"$dir/uv/bin/uv" pip install --quiet --python "$GALLEY_TEST_PYTHON" "${packages[@]}"
	echo "${packages[*]}" >"$dir/installed"
}
python_agents

# new_venv DIR PACKAGE... is for the later scripts. uv takes a tenth of pip's time.
new_venv() {
	python3 -m venv --clear --without-pip "$1"
	"$GALLEY_TEST_UV" pip install --quiet --python "$1/bin/python" "${@:2}"
}
