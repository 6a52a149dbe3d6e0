# shellcheck shell=bash
# A Python with SciPy and statsmodels, which judge galley's statistics, and OpenAI's SDK, whose types judge its exports.
analysis_python() {
	local dir=$GALLEY_CI_CACHE/analysis
	local packages=(openai==3.77.0 scipy==1.17.1 statsmodels==0.15.0)
	export GALLEY_TEST_ANALYSIS=$dir/bin/python
	[ -x "$GALLEY_TEST_ANALYSIS" ] && [ "$(cat "$dir/installed" 2>/dev/null)" = "${packages[*]}" ] && return
	new_venv "$dir" "${packages[@]}"
	echo "${packages[*]}" >"$dir/installed"
}
analysis_python
