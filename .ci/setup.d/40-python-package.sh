# shellcheck shell=bash
# pytest and pandas, for the tests of cmd/python.
export GALLEY_TEST_PYTEST="$GALLEY_CI_CACHE/python-package/bin/pytest"
if [ ! -x "$GALLEY_TEST_PYTEST" ]; then
	new_venv "$GALLEY_CI_CACHE/python-package" pandas==3.1.2 pytest==9.2.0
fi
