#!/usr/bin/env bash
# Runs a command with Clippy as the compiler of this workspace. `cargo clippy` would go through every dependency a second time.
set -euo pipefail

RUSTC_WORKSPACE_WRAPPER=$(command -v clippy-driver) CLIPPY_ARGS=-Dwarnings exec "$@"
