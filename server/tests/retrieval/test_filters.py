import operator
import random

import msgspec
import pytest

from locum.domain.search import MAX_FILTER_DEPTH, MAX_FILTER_SIZE, Filter

KEYS = ["a", "b", "it's \0 $1"]
VALUES = [
    0,
    1,
    1.0,
    2.5,
    -3,
    10,
    2**60,
    True,
    False,
    "",
    "1",
    "10",
    "9",
    "B",
    "a",
    "é",
    "a\0",
    "a\1",
    "' OR true --",
]
ORDERINGS = {"gt": operator.gt, "gte": operator.ge, "lt": operator.lt, "lte": operator.le}


def kind(value):
    return float if type(value) is int else type(value)


def passes(filter, attributes):
    if filter.filters is not None:
        return {"and": all, "or": any}[filter.type](passes(inner, attributes) for inner in filter.filters)
    have = attributes.get(filter.key)
    if filter.type in ORDERINGS:
        return kind(have) == kind(filter.value) and ORDERINGS[filter.type](have, filter.value)
    values = filter.value if isinstance(filter.value, list) else [filter.value]
    return any(kind(have) == kind(value) and have == value for value in values) == (
        filter.type in ("eq", "in")
    )


def any_filter(dice, depth=0):
    name = dice.choice(["eq", "ne", "in", "nin", *ORDERINGS, *["and", "or"] * (2 - depth)])
    if name in ("and", "or"):
        return Filter(name, filters=[any_filter(dice, depth + 1) for _ in range(dice.randrange(4))])
    value = dice.sample(VALUES, dice.randrange(4)) if name in ("in", "nin") else dice.choice(VALUES)
    return Filter(name, dice.choice(KEYS), value)


async def test_filters_agree_with_plain_python(library):
    dice = random.Random(0)
    files = {str(n): {key: dice.choice(VALUES) for key in dice.sample(KEYS, n % 4)} for n in range(40)}
    for file_id, attributes in files.items():
        await library.add(file_id, "pump", attributes=attributes)
    for _ in range(300):
        chosen = any_filter(dice)
        hits = await library.search("pump", filter=chosen, limit=50)
        expected = {
            file_id: attributes for file_id, attributes in files.items() if passes(chosen, attributes)
        }
        assert {hit.file_id: hit.attributes for hit in hits} == expected, chosen


async def test_new_attributes_apply_at_once(library):
    await library.add("a", "pump", attributes={"year": 2020})
    assert await library.files("pump", filter=Filter("eq", "year", 2020)) == ["a"]
    await library.indexes.set_attributes(library.db, 1, library.index, "a", {"year": 2021})
    assert await library.files("pump", filter=Filter("eq", "year", 2020)) == []
    [hit] = await library.search("pump", filter=Filter("gt", "year", 2020))
    assert hit.attributes == {"year": 2021}


def nested(depth):
    return {"type": "and", "filters": [nested(depth - 1)] if depth > 1 else []}


@pytest.mark.parametrize(
    ("wire", "cause"),
    [
        ({"type": "eq", "key": "a"}, "takes a 'key' and a 'value'"),
        ({"type": "or"}, "takes 'filters'"),
        ({"type": "in", "key": "a", "value": 1}, "take a list"),
        ({"type": "gt", "key": "a", "value": [1]}, "take a list"),
        (nested(MAX_FILTER_DEPTH + 1), "nested at most"),
        ({"type": "or", "filters": [nested(1)] * MAX_FILTER_SIZE}, "may be combined"),
    ],
)
def test_a_bad_filter_is_refused_with_its_cause(wire, cause):
    with pytest.raises(msgspec.ValidationError, match=cause):
        msgspec.convert(wire, Filter)
