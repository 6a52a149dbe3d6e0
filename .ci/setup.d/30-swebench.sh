# shellcheck shell=bash
# The official swebench package, to whose verdicts the log parsers are held. Grading needs none of its dependencies.
export GALLEY_TEST_SWEBENCH="$GALLEY_CI_CACHE/swebench-5.0.2"
if [ ! -d "$GALLEY_TEST_SWEBENCH" ]; then
	rm -rf "$GALLEY_TEST_SWEBENCH.partial"
	python3 -m pip install --quiet --no-deps --target "$GALLEY_TEST_SWEBENCH.partial" swebench==5.0.2
	mv "$GALLEY_TEST_SWEBENCH.partial" "$GALLEY_TEST_SWEBENCH"
fi
