"""Runs one target under atheris, or replays the inputs that it saved."""

import argparse
import os
import random
import sys
import tempfile
from importlib import import_module
from pathlib import Path

from fuzz.targets import NAMES


def main():
    parser = argparse.ArgumentParser(prog="python -m fuzz", description=__doc__)
    parser.add_argument("target", choices=NAMES)
    parser.add_argument("inputs", nargs="*", type=Path, help="saved inputs to replay, without atheris")
    parser.add_argument("--seconds", type=int, default=120)
    parser.add_argument("--folder", type=Path, help="keeps the corpus and the findings between runs")
    options = parser.parse_args()
    if options.inputs:
        for file in options.inputs:
            import_module(f"fuzz.targets.{options.target}").check(file.read_bytes())
    else:
        folder = options.folder or Path(tempfile.mkdtemp(prefix="warmgate-fuzz-"))
        fuzz(options.target, options.seconds, folder / options.target)


def fuzz(name, seconds, folder):
    import atheris

    with atheris.instrument_imports(include=["warmgate"], enable_loader_override=False):
        target = import_module(f"fuzz.targets.{name}")
    corpus = folder / "corpus"
    corpus.mkdir(parents=True, exist_ok=True)
    for number, seed in enumerate(target.seeds()):
        (corpus / f"seed-{number}").write_bytes(seed)
    flags = [
        f"-max_total_time={seconds}",
        f"-artifact_prefix={folder}{os.sep}",
        f"-dict={write_dictionary(getattr(target, 'WORDS', ()), folder)}",
        "-max_len=16384",
        "-len_control=100",
        "-timeout=20",
        "-print_final_stats=1",
    ]
    atheris.Setup([sys.argv[0], *flags, str(corpus)], target.check, custom_mutator=mutator(target, atheris))
    atheris.Fuzz()


def mutator(target, atheris):
    """A target's own mutations keep an input's structure. The rest are libFuzzer's, of its bytes."""

    def mutate(data, most, seed):
        rng = random.Random(seed)
        if hasattr(target, "mutate") and rng.random() < 0.75:
            return target.mutate(data, rng)[:most]
        return atheris.Mutate(data, most)

    return mutate


def write_dictionary(words, folder):
    file = folder / "words.dict"
    escaped = ("".join(f"\\x{byte:02x}" for byte in word) for word in (b"\n", *words))
    file.write_text("".join(f'"{word}"\n' for word in escaped))
    return file


if __name__ == "__main__":
    main()
