"""`python -m chaos.fuzz TARGET SECONDS`. The corpus grows in .fuzz/, and each distinct fault's input is kept there."""

import os
import random
import sys
import traceback
from contextlib import suppress
from pathlib import Path

import atheris
import django

os.environ["DJANGO_SETTINGS_MODULE"] = "tests.settings"
with atheris.instrument_imports(include=["protocols", "accounts.keyring", "telemetry.traits"]):
    django.setup()
    from chaos.fuzz.mutation import mutated, vocabulary
    from chaos.fuzz.targets import TARGETS

name, seconds = sys.argv[1:]
target, seeds = TARGETS[name]
corpus, faults, words = Path(".fuzz", name), Path(".fuzz", "faults"), vocabulary()


def run(data):
    """Goes on after a fault, so that one run finds many."""
    try:
        target(data[0], data[1:]) if data else None
    except Exception as error:
        place = traceback.extract_tb(error.__traceback__)[-1]
        path = faults / f"{name}-{Path(place.filename).stem}-{place.lineno}-{type(error).__name__}"
        if not path.exists():
            path.write_bytes(data)
            traceback.print_exc()


def mutate(data, max_size, seed):
    chance = random.Random(seed)
    if data and chance.random() < 0.85:
        route = data[0] if chance.random() < 0.8 else data[0] % 16 + 16 * chance.randrange(16)
        with suppress(ValueError, RecursionError):
            return (bytes([route]) + mutated(data[1:], words, chance))[:max_size]
    return atheris.Mutate(data, max_size)


for folder in (corpus, faults):
    folder.mkdir(parents=True, exist_ok=True)
for number, (route, payload) in enumerate(seeds()):
    (corpus / f"seed-{number}").write_bytes(bytes([route]) + payload)
options = [f"-max_total_time={seconds}", "-max_len=16384", "-timeout=10", f"-artifact_prefix={faults}/{name}-"]
atheris.Setup([sys.argv[0], str(corpus), *options, "-verbosity=0", "-print_final_stats=1"], run, custom_mutator=mutate)
atheris.Fuzz()
