"""Changes to JSON that leave it JSON. Flipped bytes alone seldom get past the parser."""

import ast
import json
from pathlib import Path

import protocols

ODD_VALUES = [None, True, False, 0, -1, 1, 1.5, 2**63, 10**400, 1e308, "", " ", "\0", "\ud83d", "é" * 70, [], {}, [{}]]
ODD_VALUES.append(json.loads('{"not":' * 240 + "{}" + "}" * 240))


def vocabulary():
    """Every name that the readers could be looking for: their short strings and keyword arguments."""
    words = set()
    for path in Path(protocols.__file__).parent.rglob("*.py"):
        for node in ast.walk(ast.parse(path.read_text())):
            word = node.value if isinstance(node, ast.Constant) else node.arg if isinstance(node, ast.keyword) else None
            if isinstance(word, str) and len(word) < 50 and " " not in word:
                words.add(word)
    return sorted(words)


def _places(value):
    for key in value if isinstance(value, dict) else range(len(value)):
        yield value, key
        if isinstance(value[key], dict | list):
            yield from _places(value[key])


def mutated(payload, words, chance):
    """Raises ValueError where the payload is no JSON container."""
    root = json.loads(payload)
    if not isinstance(root, dict | list) or not (places := list(_places(root))):
        raise ValueError
    holder, key = chance.choice(places)
    donor, its = chance.choice(places)
    word, odd = chance.choice(words), chance.choice(ODD_VALUES)
    value = chance.choice([odd, odd, word, [word], {word: odd}, {"type": word}, json.loads(json.dumps(donor[its]))])
    step = chance.random()
    if step < 0.1:
        del holder[key]
    elif step < 0.5:
        holder[key] = value
    elif isinstance(holder, dict):
        holder[chance.choice(words)] = value
    else:
        holder.insert(key, value)
    return json.dumps(root).encode()
