import json
import time

import pytest

from locum.agents.flows.templates import expression, filled, template
from locum.agents.flows.values import TemplateFault

NAMES = {
    "deep": json.loads("[" * 100 + "]" * 100),
    "text": "a" * 1_000_000,
    "page": {"items": [1, None], "title": "T", "gap": None},
    "word": "Hi",
}


@pytest.mark.parametrize(
    ("source", "value"),
    [
        ("{{ page.items }}", [1, None]),
        ("{{ page.items }} {{ page.gap }}{{ later.deep.er }}|{{ true }}\n", "[1,null] |true\n"),
        ("{{ later }}", None),
        ("{{ later[:3] }}{{ page.gap | length }}{{ page.gap | default('x') }}", "0x"),
        ("{% for k, v in page | items if v %}{{ loop.index }}{{ k }} {% endfor %}", "1items 2title "),
        ("{% set n = 2 ** 10 %}{{ n // 3 ~ word }}", "341Hi"),
        ("{{ ['Why? ', 'b', 'B', 'c'] | without([['why'], 'c']) }}", ["b"]),
        ("{{ 'https://a.b.org/x' | domain_in(['org', 'b.org', 'ab.org']) }}", "b.org"),
        ("{{ 'https://ab.org/b.org' | domain_in(['b.org']) }}", None),
        (
            "{{ 'Cats purr. Dogs bark loudly. Fish swim.' | excerpt('a barking dog', 20) }}",
            "Dogs bark loudly.",
        ),
        ("{{ ('http://' ~ text ~ '.org') | domain_in(['org']) }}", None),
        ("{{ ('Dogs bark. ' ~ text) | excerpt('dog', 10) }}", "Dogs bark."),
        ("{{ word.__class__ }}{{ word['upper'] }}{{ page.keys }}", ""),
    ],
)
def test_values(source, value):
    assert template(source).value(NAMES) == value


def doubling(start, step):
    return f"{{% set a = {start} %}}" + f"{{% set a = {step} %}}" * 60 + "{{ a == a }}"


@pytest.mark.parametrize(
    "source",
    [
        '{{ "a" * 10**9 }}',
        "{{ 9**9**9 }}",
        "{{ [[1] * 100000] * 100000 }}",
        "{{ range(10**12) }}",
        "{% for a in range(999) %}{% for b in range(999) %}{% for c in range(999) %}{% endfor %}{% endfor %}"
        "{% endfor %}",
        "{% for a in range(1000) %}{{ text }}{% endfor %}",
        "{% for a in text %}{% endfor %}",
        "{{ text | replace('a', text) }}",
        "{{ range(9999) | join(text) }}",
        "{{ range(9999) | map('replace', '1', text) }}",
        "{{ range(99999) | select('in', range(99999)) }}",
        "{{ text | sort }}",
        "{{ ('a ' * 1000000) | title }}",
        "{% set a = 'a b ' * 25000 %}{% for _ in range(99) %}{{ 'ab' | excerpt(a, 1) }}{% endfor %}",
        "{{ text | int(base=16) // text[:500000] | int(base=16) }}",
        "{{ range(9999) | sort(attribute='a,' * 9999) }}",
        "{{ '%999999999d' % 1 }}",
        "{{ 'a' | center(10**9) }}",
        "{{ 'a'.ljust(10**9) }}",
        "{% macro m() %}{% endmacro %}",
        "{% include 'other' %}",
        "{% set a %}x{% endset %}",
        "{{ " + "(" * 5000 + "1" + ")" * 5000 + " }}",
        "{{ " + "9" * 5000 + " }}",
        doubling("'a'", "a ~ a"),
        doubling("'a'", "a + a"),
        doubling("[]", "[a, a]"),
        doubling("{}", "{'x': a, 'y': a}"),
        r"a{{ '\ud800' }}",
        "{{ [[deep]] }}",
        doubling("3", "a * a"),
    ],
    ids=lambda source: source[:50],
)
def test_unbounded_work_is_refused_quickly(source):
    began = time.thread_time()
    with pytest.raises(TemplateFault):
        template(source).value(NAMES)
    assert time.thread_time() - began < 2


def test_the_templates_of_one_node_share_a_limit():
    heavy = "{{ text | length }}"
    assert filled([heavy] * 5, NAMES) == [1_000_000] * 5
    with pytest.raises(TemplateFault, match="too much work"):
        filled([heavy] * 100, NAMES)


def test_it_knows_what_it_reads():
    source = (
        "{% set a = a.b %}{% for x in xs if x.ok %}{{ x ~ loop.index ~ a }}{% endfor %}{{ x }}{{ h['k'] }}"
    )
    assert template(source).reads == {("a", "b"), ("xs", None), ("x", None), ("h", "k")}
    assert expression("{{ not a.b }}").reads == expression("not a.b").reads == {("a", "b")}
    with pytest.raises(TemplateFault, match="more than one expression"):
        expression("a }} {{ b")
