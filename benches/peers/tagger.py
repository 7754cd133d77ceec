#!/usr/bin/env python3
"""Compare Quipu's encoder with other runtimes, on one model in one run.

    tagger.py logits QUIPU    the float path's largest gap from PyTorch; fails above 1e-3
    tagger.py speed QUIPU     tokens a second, and the ratio to the fastest peer
    tagger.py train QUIPU     tokens a second in training, and the ratio to PyTorch

QUIPU is the binary. The sentences, the peers' runner and the packages that it needs are in
$QUIPU_SHARED/model.
"""

from __future__ import annotations

import argparse
import json
import os
import subprocess
import sys
import tempfile
from pathlib import Path

TOLERANCE = 1e-3
PEERS = ("torch", "ort", "ort-int8", "openvino")


def tokens_per_second(*command: object) -> float:
    words = [str(word) for word in command]
    output = subprocess.run(words, check=True, stdout=subprocess.PIPE).stdout
    return float(json.loads(output)["tokens_per_second"])


def compare_logits(quipu: Path, model: str, sentences: list[str], scratch: Path) -> bool:
    import torch
    from transformers import AutoModelForTokenClassification, AutoTokenizer

    text, logits = scratch / "sentences.txt", scratch / "logits.jsonl"
    text.write_text("\n".join(sentences), encoding="utf-8")
    options = ["--model", model, "--precision", "float", "--repeats", 1, "--logits", logits]
    tokens_per_second(quipu, "model", "bench", text, *options)

    tokenizer = AutoTokenizer.from_pretrained(model)
    reference = AutoModelForTokenClassification.from_pretrained(model).eval()
    gap = 0.0
    for sentence, line in zip(sentences, logits.read_text().splitlines(), strict=True):
        ours, ids = json.loads(line), tokenizer(sentence, return_tensors="pt").input_ids
        if ids[0, 1:-1].tolist() != ours["ids"]:
            sys.exit(f"the token ids differ for: {sentence}")
        with torch.inference_mode():
            theirs = reference(ids).logits[0, 1:-1]
        gap = max(gap, float((theirs - torch.tensor(ours["logits"])).abs().max()))
    print(f"{model}: largest logit gap {gap:.2e} over {len(sentences)} sentences")
    return gap <= TOLERANCE


def compare_speed(quipu: Path, model: str, shared: Path, threads: int, cache: Path) -> None:
    common = ["--model", model, "--threads", threads, shared / "sentences.txt"]
    runner = [sys.executable, shared / "peer.py", "--cache", cache, *common]
    speeds = {peer: tokens_per_second(*runner, "--runtime", peer) for peer in PEERS}
    fastest = max(speeds.values())
    speeds["quipu"] = tokens_per_second(quipu, "model", "bench", *common)
    for name, speed in speeds.items():
        print(f"{model} {name:<9} {speed:>9,.0f} tokens/s {speed / fastest:>5.2f}x")


def compare_training(quipu: Path, model: str, shared: Path, threads: int, scratch: Path) -> None:
    sentences = shared / "sentences.txt"
    runner = [sys.executable, shared / "peer.py", "--runtime", "torch", "--train"]
    theirs = tokens_per_second(*runner, "--model", model, "--threads", threads, sentences)
    # The labels do not matter to the time: the first word of each sentence is a name.
    corpus = scratch / "corpus.jsonl"
    with corpus.open("w", encoding="utf-8") as lines:
        for text in sentences.read_text(encoding="utf-8").splitlines():
            name = {"start": 0, "end": len(text.split()[0].encode()), "label": "Malware"}
            print(json.dumps({"text": text, "entities": [name]}), file=lines)
    print(f"{model} {'torch':<15} {theirs:>7,.0f} tokens/s")
    for kind, rank in (("every weight", 0), ("adapter", 32)):
        recipe, out = scratch / "recipe.json", scratch / f"rank-{rank}"
        settings = {"rank": rank, "epochs": 2, "batch_sentences": 32, "batch_tokens": 0}
        rate = 5e-3 if rank else 3e-4
        recipe.write_text(json.dumps({**settings, "learning_rate": rate}), encoding="utf-8")
        options = ["--model", model, "--threads", threads, "--recipe", recipe, "--out", out]
        command = [str(word) for word in (quipu, "model", "train", corpus, *options)]
        # It fails at the end if so short a run has learnt nothing, which does not matter here.
        subprocess.run(command, check=False, stdout=subprocess.DEVNULL)
        epochs = json.loads((out / "training.json").read_text(encoding="utf-8"))["epochs"]
        ours = epochs[-1]["tokens_per_second"]
        print(f"{model} {kind:<15} {ours:>7,.0f} tokens/s {ours / theirs:>5.2f}x")


def main() -> int:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("what", choices=["logits", "speed", "train"])
    parser.add_argument("quipu", type=Path)
    parser.add_argument("--model", default="dslim/bert-base-NER")
    parser.add_argument("--threads", type=int, default=os.cpu_count() or 1)
    parser.add_argument("--sentences", type=int, help="compare the logits of only this many")
    parser.add_argument("--cache", type=Path, help="keep the peers' converted models here")
    args = parser.parse_args()
    shared = Path(os.environ["QUIPU_SHARED"]) / "model"
    with tempfile.TemporaryDirectory() as folder:
        scratch = Path(folder)
        if args.what == "speed":
            compare_speed(args.quipu, args.model, shared, args.threads, args.cache or scratch)
            return 0
        if args.what == "train":
            compare_training(args.quipu, args.model, shared, args.threads, scratch)
            return 0
        sentences = (shared / "sentences.txt").read_text(encoding="utf-8").splitlines()
        return int(not compare_logits(args.quipu, args.model, sentences[: args.sentences], scratch))


if __name__ == "__main__":
    sys.exit(main())
