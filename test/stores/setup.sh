#!/usr/bin/env bash
# Installs Azurite, the Azure Storage emulator, beside the tools of test/setup.sh.
# It needs Node.js. A second run does nothing.
set -euo pipefail
# shellcheck source=../setup.sh
source "$(dirname "$0")/../setup.sh"

if [[ ! -x $tools/azurite/node_modules/.bin/azurite-blob ]]; then
	npm install --prefix "$tools/azurite" --silent --no-audit --no-fund --ignore-scripts azurite@3.35.0
fi
