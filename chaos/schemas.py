"""Small schemas that cost a validator without bound, each with the answer that sets it off."""

import random


def ref(number):
    return {"$ref": f"#/$defs/{number}"}


def chain(length, link):
    return {"$defs": {str(n): link(n + 1) for n in range(length)} | {str(length): {"type": "string"}}} | ref(0)


def nested(depth, wrap, value):
    for _ in range(depth):
        value = wrap(value)
    return value


COSTLY_TO_COMPILE = {
    "a long chain of references": chain(20_000, ref),
    "many large patterns": {"properties": {str(n): {"pattern": rf"\p{{L}}{{20}}{n}"} for n in range(500)}},
}
COSTLY_TO_CHECK = {
    "anyOf that doubles": (chain(40, lambda n: {"anyOf": [ref(n), ref(n)]}), 1),
    "recursion that doubles": (
        {"anyOf": [{"type": "array", "items": {"$ref": "#"}}] * 2},
        nested(40, lambda value: [value], 1),
    ),
    "nested unevaluatedProperties": (
        nested(40, lambda inner: {"allOf": [inner], "unevaluatedProperties": False}, {"properties": {"a": {}}}),
        {"a": 1},
    ),
    "a quadratic look-ahead": ({"pattern": "(?=a*b)c"}, "a" * 90_000),
    "a pattern of many states": ({"pattern": "[ab]*a[ab]{2000}c"}, "".join(random.Random(1).choices("ab", k=200_000))),
    "many branches for a long answer": ({"anyOf": [{"type": "string"}] * 5000}, list(range(50_000))),
}
# These only look dangerous, and must be served.
SOUND = {
    "a cycle of references": ({"allOf": [{"$ref": "#"}, {"$ref": "#"}]}, 1),
    "allOf that doubles": (chain(40, lambda n: {"allOf": [ref(n), ref(n)]}), "a"),
    "a huge enum": ({"items": {"enum": list(map(str, range(100_000)))}}, ["99999"] * 5000),
    "many properties": ({"properties": {f"p{n}": {"type": "string"} for n in range(5000)}}, {"p1": "a"}),
    "look-aheads": ({"pattern": r"^(?!\.)(?!.*\.\.)[\w.+-]+@\p{L}+\.[a-z]{2,}$"}, "someone@example.com"),
}
