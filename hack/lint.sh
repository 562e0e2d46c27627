#!/usr/bin/env bash
# Runs the linter of each language on everything.
set -euo pipefail
cd "$(dirname "$0")/.."

hack/install-tools.sh
PATH=${TOOLS_DIR:-$PWD/.tools}/bin:$PATH
cargo fmt --check
shellcheck .ci/run hack/*.sh e2e/harness/machine.sh
actionlint
cargo-deny --locked check --hide-inclusion-graph licenses
python=${TOOLS_DIR:-$PWD/.tools}/python-linters
if [[ ! -x $python/bin/mypy ]]; then
  python3 -m venv --clear "$python"
  "$python/bin/pip" install --quiet --disable-pip-version-check ruff==0.17.8 mypy==2.5.0
fi
"$python/bin/ruff" format --no-cache --line-length 120 --check hack/*.py
"$python/bin/ruff" check --no-cache --line-length 120 --select E,F,B,I,UP hack/*.py
"$python/bin/mypy" --strict --cache-dir /dev/null hack/*.py
opa check --strict config/policies
opa fmt --fail --list config/policies
helm lint --strict --quiet config/chart
hack/with-clippy.sh cargo test --locked --no-run --all-targets
