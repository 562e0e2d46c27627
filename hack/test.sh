#!/usr/bin/env bash
# Installs what is missing and runs all tests. Arguments go to `cargo test`.
set -euo pipefail
cd "$(dirname "$0")/.."

hack/install-tools.sh
cargo test --locked "$@"
