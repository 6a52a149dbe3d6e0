# shellcheck shell=bash
# Daytona's generated API clients, whose models the daytona driver's requests and its fake's replies must fit.
daytona_version=0.242.0
daytona_venv=$GALLEY_CI_CACHE/daytona-$daytona_version
if [ ! -e "$daytona_venv/installed" ]; then
	new_venv "$daytona_venv" "daytona-api-client==$daytona_version" "daytona-toolbox-api-client==$daytona_version"
	touch "$daytona_venv/installed"
fi
export GALLEY_TEST_DAYTONA_PYTHON=$daytona_venv/bin/python
