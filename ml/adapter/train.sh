#!/usr/bin/env bash
# Reproduces the built-in adapter: train.sh CORPORA_FOLDER WORK_FOLDER
# The corpora are listed in docs/model.md. Run it again to resume.
set -euo pipefail
here=$(dirname "$0")
work=$2
python3 -B "$here/prepare.py" "$1" "$work/corpora"
${QUIPU:-cargo run --release --locked --} model train "$work/corpora" --out "$work/model"
cp "$work/model/adapter.safetensors" "$here"
