#!/usr/bin/env bash
# Runs rustfmt, clippy and shellcheck on everything.
set -euo pipefail
cd "$(dirname "$0")/.."

hack/install-tools.sh
PATH=${TOOLS_DIR:-$PWD/.tools}/bin:$PATH
cargo fmt --check
shellcheck .ci/run hack/*.sh e2e/cluster_api/rig/machine.sh
cargo clippy --locked --all-targets -- -D warnings
