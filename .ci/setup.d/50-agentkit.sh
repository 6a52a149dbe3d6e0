# shellcheck shell=bash
# AgentKit's Python SDK, against whose models galley's requests are checked. Its clients need few of its dependencies.
agentkit="$GALLEY_CI_CACHE/agentkit-0.9.1"
export GALLEY_TEST_AGENTKIT="$agentkit/bin/python"
if [ ! -e "$agentkit/installed" ]; then
	python3 -m venv --clear --without-pip "$agentkit"
	python3 -m pip --python "$GALLEY_TEST_AGENTKIT" install --quiet --no-compile pydantic requests pyyaml python-dotenv volcengine
	python3 -m pip --python "$GALLEY_TEST_AGENTKIT" install --quiet --no-compile --no-deps agentkit-sdk-python==0.9.1
	touch "$agentkit/installed"
fi
