# shellcheck shell=bash
# pypdf, with which GDPval's tests read a PDF in the test image. It is pure Python, so a copy of its folder will do.
export GALLEY_TEST_PYPDF="$GALLEY_CI_CACHE/pypdf-7.4.2"
if [ ! -d "$GALLEY_TEST_PYPDF" ]; then
	rm -rf "$GALLEY_TEST_PYPDF.partial"
	python3 -m pip install --quiet --target "$GALLEY_TEST_PYPDF.partial" pypdf==7.4.2
	mv "$GALLEY_TEST_PYPDF.partial" "$GALLEY_TEST_PYPDF"
fi
