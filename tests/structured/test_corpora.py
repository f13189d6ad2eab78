"""Public schemas: right verdicts, and no valid text stopped however it is written or split."""

import json
import random

import pytest

from benchmarks.structured.corpora import pieces_of, real_cases, rewritten, stopped_at, suite_cases
from tests.support.needs import data_folder
from warmgate.structured.unwrapping import Unwrapper


@pytest.fixture(scope="module")
def real():
    return list(real_cases(data_folder("schemas")))


def assert_valid_texts_pass(cases, rounds):
    chance, passed = random.Random(7), 0
    for case in cases:
        for value, _ in case.instances * rounds:
            if case.schema.problems(text := rewritten(value, chance)):
                continue
            checker = case.schema.checker()
            assert "".join(map(checker.feed, pieces_of(text, chance))) == text, case.name
            unwrapper = Unwrapper(case.schema)
            sent = "".join(map(unwrapper.feed, pieces_of(text, chance)))
            assert sent == text or (text[0] not in '{["' and not sent), case.name
            passed += 1
    assert passed > 500


@pytest.mark.parametrize("draft", ["draft7", "draft2020-12"])
def test_the_suites_required_cases(draft):
    cases = list(suite_cases(data_folder("schemas"), draft))
    wrong = [
        (case.name, value)
        for case in cases
        for value, is_valid in case.instances
        if bool(case.schema.problems(json.dumps(value))) == is_valid
    ]
    assert wrong == []
    assert_valid_texts_pass(cases, 4)


def test_no_valid_instance_of_a_real_schema_is_stopped(real):
    for case in real:
        assert all(case.schema.problems(json.dumps(value)) == [] for value, valid in case.instances if valid)
    assert_valid_texts_pass(real, 1)


def test_most_invalid_instances_are_stopped_before_their_end(real):
    texts = [(case, json.dumps(value)) for case in real for value, valid in case.instances if not valid]
    early = sum(stopped_at(case.schema, text[:-1]) is not None for case, text in texts)
    assert early / len(texts) >= 0.8
