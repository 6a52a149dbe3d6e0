# shellcheck shell=bash
# A test image with the real agent CLIs, at the versions that recipes/harnesses pins, and Node and Python to run them.
agent_clis() {
	local packages=(@anthropic-ai/claude-code@2.1.358 @openai/codex@0.177.3 openclaw@2026.9.6
		opencode-ai@1.19.5 @qwen-code/qwen-code@0.24.4 @google/gemini-cli@0.72.0)
	local aider=aider-chat==0.86.2 dir=$GALLEY_CI_CACHE/agent-clis
	GALLEY_TEST_AGENTS_IMAGE=galley-test/agents:$(echo "${packages[*]} $aider ripgrep" | cksum | cut -d' ' -f1)
	export GALLEY_TEST_AGENTS_IMAGE
	docker image inspect "$GALLEY_TEST_AGENTS_IMAGE" >/dev/null 2>&1 && return
	if [ "$(cat "$dir/installed" 2>/dev/null)" != "${packages[*]}" ]; then
		rm -rf "$dir"
		micromamba create --quiet --yes --prefix "$dir/node" --channel conda-forge 'nodejs>=24.16,<25'
		PATH=$dir/node/bin:$PATH npm install --global --prefix "$dir/clis" --no-audit --no-fund "${packages[@]}"
		echo "${packages[*]}" >"$dir/installed"
	fi
	if [ "$(cat "$dir/aider/installed" 2>/dev/null)" != "$aider" ]; then
		rm -rf "$dir/aider"
		micromamba create --quiet --yes --prefix "$dir/aider" --channel conda-forge python=3.12 ripgrep
		ln -sf /opt/aider/bin/rg "$dir/clis/bin/rg" # for opencode
		"$GALLEY_TEST_UV" pip install --quiet --python "$dir/aider/bin/python" "$aider"
		# Otherwise each test's container would compile these anew.
		LITELLM_LOCAL_MODEL_COST_MAP=True "$dir/aider/bin/python" -c 'import aider.main, litellm, networkx, scipy.sparse, openai.resources'
		sed '1c#!/opt/aider/bin/python' "$dir/aider/bin/aider" | install /dev/stdin "$dir/clis/bin/aider"
		echo "$aider" >"$dir/aider/installed"
	fi
	load_agents_image "$dir"
}

# This writes the image's archive itself, as docker commit and docker import would spend minutes compressing it.
load_agents_image() (
	cd "$(mktemp -d "$1/image.XXXXXX")"
	container=$(docker create rig/debian true)
	docker export --output base.tar "$container"
	docker rm "$container" >/dev/null
	tar -C "$1" -c --transform 's,^,opt/,S' node clis aider >agents.tar
	digest() { echo "sha256:$(openssl sha256 -r "$1" | cut -d' ' -f1)"; }
	cat >config.json <<-EOF
		{"os": "linux", "architecture": "$(go env GOARCH)",
		"config": {"Env": ["PATH=/opt/clis/bin:/opt/node/bin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin"]},
		"rootfs": {"type": "layers", "diff_ids": ["$(digest base.tar)", "$(digest agents.tar)"]}}
	EOF
	cat >manifest.json <<-EOF
		[{"Config": "config.json", "RepoTags": ["$GALLEY_TEST_AGENTS_IMAGE"], "Layers": ["base.tar", "agents.tar"]}]
	EOF
	tar -c -- * | docker load --quiet
	rm -r "$PWD"
)
agent_clis
