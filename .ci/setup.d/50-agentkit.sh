# shellcheck shell=bash
# AgentKit's Python SDK, against whose models galley's requests are checked. Its clients need few of its dependencies.
agentkit="$GALLEY_CI_CACHE/agentkit-0.9.1"
export GALLEY_TEST_AGENTKIT="$agentkit/bin/python"
if [ ! -e "$agentkit/installed" ]; then
	new_venv "$agentkit" pydantic requests pyyaml python-dotenv volcengine
	"$GALLEY_TEST_UV" pip install --quiet --python "$GALLEY_TEST_AGENTKIT" --no-deps agentkit-sdk-python==0.9.1
	touch "$agentkit/installed"
fi
