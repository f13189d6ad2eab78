import pytest

from warmgate.similar.text.rules import Rules


@pytest.mark.parametrize(
    ("stored", "asked"),
    [
        ("Who wrote Hamlet?", "  who   wrote hamlet"),
        ("Who wrote Hamlet?", "WHO WROTE HAMLET!!"),
        ("What is the tallest tree?", "What’s the tallest tree"),
        ("Why doesn't ice sink?", "Why does not ice sink?"),
        ("Is 10,000 steps enough?", "Is 10000 steps enough?"),
        ("Write a limerick about snow.", "Hi, could you please write a limerick about snow? Thanks!"),
        ("Why is the sea salty?", "\ufeffWhy is the sea\u00a0salty？"),
        ("什么是CPI？", "什么是 ＣＰＩ"),
        ("怎么办理居住证？", "你好，请问如何办理居住证呀？谢谢"),
        ("《西游记》的作者是谁？", "西游记作者是谁"),
        ("忘记账号怎么办", "忘记帐号该咋办呢"),
    ],
)
def test_ways_of_writing_are_folded(tier_of, stored, asked):
    assert tier_of(stored, asked) == tier_of(asked, stored) == "normalized"


@pytest.mark.parametrize(
    ("stored", "asked"),
    [
        ("Convert 5 mW to watts", "Convert 5 MW to watts"),
        ("What does this mean for US?", "What does this mean for us?"),
        ("Where can I buy Polish?", "Where can I buy polish?"),
        ("What is 5!", "What is 5?"),
        ("What is 10²?", "What is 102?"),
        ("What is 1.5 times 4?", "What is 15 times 4?"),
        ("Who sang Thank You?", "Who sang?"),
        ("Is C++ hard?", "Is C hard?"),
        ("他是老师吗", "他是老师"),
        ("3的2次方", "32次方"),
    ],
)
def test_what_carries_meaning_is_kept_in_every_tier(tier_of, stored, asked):
    assert tier_of(stored, asked) is tier_of(asked, stored) is None


@pytest.mark.parametrize(
    "text",
    [
        "What does `x += 1` do?",
        "Why does print(a[0]) fail?",
        "What does rm -rf do?",
        "SELECT name FROM users",
        "Proofread this: their going home",
        "Translate good morning into French",
        "How many letters are in strawberry?",
        "Which is it?\n\nred\nblue",
        "帮我润色这句话：今天天气很好",
        "把早上好翻译成英文",
        "Thanks!",
        "你好",
        "?!",
        "",
    ],
)
def test_code_text_to_edit_and_bare_courtesy_match_only_exactly(rules, text):
    assert rules.read(text) is None


def test_the_operators_synonyms_join_whole_phrases():
    rules = Rules([["laptop", "Notebook Computer"], ["laptop", "portable"], ["番茄", "西红柿"]], "normalized")

    def same(stored, asked):
        return rules.same(rules.read(stored), rules.read(asked))

    assert same("How do I clean a portable?", "How do I clean a notebook computer?")
    assert same("西红柿怎么种", "番茄怎么种")
    assert not same("How do I clean a laptop?", "How do I clean a notebook?")


def test_the_normalized_tier_forgives_no_typo():
    rules = Rules([], "normalized")
    assert rules.typo_score(rules.read("Reset my password"), rules.read("Reset my pasword")) is None
