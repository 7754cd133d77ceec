#!/usr/bin/env bash
# Reproduces the built-in adapter: train.sh CORPORA_FOLDER WORK_FOLDER
# The corpora are listed in docs/model.md. Run it again to resume.
set -euo pipefail
here=$(dirname "$0")
corpora=("$1" "$here/sentences")
work=$2
train() { cargo run --release --locked -- model train "${corpora[@]}" "$@"; }

# The teacher is too slow to ship. It labels what each corpus leaves unmarked.
if [ ! -f "$work/teacher/training.json" ]; then
    train --out "$work/teacher" --model google-bert/bert-base-cased \
        --set epochs=3 --set learning_rate=4e-4 --set rank=16 --set rename.Tool=0.15 \
        --set 'shares={
            "annoctr": {"named": 1.5, "unnamed": 0.6, "dev_weight": 2},
            "annoctr-ext": {"named": 0.5, "unnamed": 0, "rename": 0, "dev_weight": 0},
            "attack": {"named": 0.3, "unnamed": 0.1, "rename": 1.7},
            "ctinexus": {"named": 2, "unnamed": 2},
            "cyner": {"named": 0.7, "unnamed": 0.1, "dev_weight": 0},
            "sentences": {"named": 3, "unnamed": 3, "rename": 1.3, "dev_weight": 0.01}}'
fi
if [ ! -f "$work/student/training.json" ]; then
    train --out "$work/student" --set "teacher=$work/teacher"
fi
cp "$work/student/adapter.safetensors" "$here"
