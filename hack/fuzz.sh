#!/usr/bin/env bash
# Fuzzes each parser of src/fuzz.rs with libFuzzer. It needs `cargo install cargo-fuzz`.
#
#   hack/fuzz.sh [SECONDS for each]
set -euo pipefail
cd "$(dirname "$0")/.."

[[ -f hack/fuzz/Cargo.lock ]] || cp Cargo.lock hack/fuzz
for parser in 0 1 2 3 4; do
  corpus=hack/fuzz/corpus/$parser
  mkdir -p "$corpus"
  if ((parser == 4)); then
    { printf 4 && cat e2e/commands/stored-0.1.json; } >"$corpus/seed"
  else
    grep "^$parser" hack/fuzz/seeds.txt | while read -r seed; do
      printf %s "$seed" >"$corpus/seed-$(cksum <<<"$seed" | tr ' ' -)"
    done
  fi
  cargo fuzz run --fuzz-dir hack/fuzz --sanitizer none --debug-assertions --codegen-units 16 parsers "$corpus" -- \
    -max_total_time="${1:-60}" -timeout=20 -print_final_stats=1
done
