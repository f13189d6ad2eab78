import pytest

from warmgate.similar.text import Objection

FIRM = [
    ("numbers", "What is 17*23?", "What is 17*24?"),
    ("numbers", "What is 9 minus 4?", "What is 4 minus 9?"),
    ("numbers", "Is -12 degrees cold?", "Is 12 degrees cold?"),
    ("numbers", "Plan a two day trip", "Plan a twelve day trip"),
    ("numbers", "三岁孩子吃多少", "五岁孩子吃多少"),
    ("dates", "Is the bank open on Monday?", "Is the bank open on Friday?"),
    ("dates", "明天会下雨吗", "后天会下雨吗"),
    ("units", "Convert 5 miles to meters", "Convert 5 miles to feet"),
    ("units", "5公里要走多久", "5英里要走多久"),
    ("negation", "Why does my car start?", "Why doesn't my car start?"),
    ("negation", "Which birds can swim but not fly?", "Which birds can not swim but fly?"),
    ("negation", "有驾照可以租车吗", "没有驾照可以租车吗"),
    ("opposites", "Turn dark mode on", "Turn dark mode off"),
    ("opposites", "How do I lock my phone?", "How do I unlock my phone?"),
    ("opposites", "怎么打开蓝牙", "怎么关闭蓝牙"),
    ("names", "Where was Mozart born?", "Where was Chopin born?"),
    ("names", "北京有什么好吃的", "上海有什么好吃的"),
    ("symbols", "What is 6 + 3?", "What is 6 × 3?"),
    ("symbols", "C#难学吗", "C++难学吗"),
    ("pronouns", "What is my name?", "What is your name?"),
    ("pronouns", "我是谁", "你是谁"),
    ("roles", "Can a doctor sue a patient?", "Can a patient sue a doctor?"),
    ("roles", "Trains from Rome to Milan", "Trains from Milan to Rome"),
    ("roles", "美元怎么换人民币", "人民币怎么换美元"),
    ("case", "Is 5 Mb large?", "Is 5 MB large?"),
    ("quotes", 'Who sang "The Wall"?', 'Who sang "A Wall"?'),
    ("language", "What is gravity?", "什么是重力"),
]
DOUBTS = [
    ("question", "Why do cats purr?", "How do cats purr?"),
    ("question", "Can I sell my house?", "Should I sell my house?"),
    ("question", "List the planets", "Describe the planets"),
    ("question", "火车从哪里出发", "火车去哪里出发"),
    ("words", "How do I reverse a linked list?", "How do I reverse a doubly linked list?"),
    ("words", "Explain tides", "Explain tides to a child"),
    ("words", "What is anesthesia?", "What is general anesthesia?"),
    ("words", "怎么安装软件", "怎么离线安装软件"),
    ("tense", "Who is the king of Spain?", "Who was the king of Spain?"),
    ("tense", "他结婚了吗", "他要结婚吗"),
    ("order", "How do I cook in a microwave?", "How do I cook a microwave?"),
    ("order", "Write a letter to my landlord", "Write a letter for my landlord"),
    ("order", "怎么投诉房东", "房东怎么投诉"),
]


@pytest.mark.parametrize(("guard", "stored", "asked"), FIRM + DOUBTS)
def test_each_guard_objects_however_close_the_vectors(rules, tier_of, guard, stored, asked):
    expected = Objection(guard, is_firm=(guard, stored, asked) in FIRM)
    assert rules.objection(rules.read(stored), rules.read(asked), 1.0) == expected
    assert tier_of(stored, asked) is tier_of(asked, stored) is None


@pytest.mark.parametrize(
    ("stored", "asked"),
    [
        ("How do I repair a bicycle?", "What is the best way to fix a bike?"),
        ("How do you tie your shoes?", "How do I tie my shoes?"),
        ("What is Kenya's capital?", "What is the capital city of Kenya?"),
        ("Who founded Nintendo?", "Who is the founder of Nintendo?"),
        ("What causes thunder?", "What is the reason for thunder?"),
        ("Plan a three day trip", "Plan a 3 day trip"),
        ("What is the difference between frogs and toads?", "Difference between a toad and a frog"),
        ("How do I merge cells in Excel?", "In Excel, how can I merge cells?"),
        ("Is it safe to eat raw eggs?", "Is eating raw eggs safe?"),
        ("How can students make extra money?", "How can students earn extra money?"),
        ("What are good history books?", "What are some good history books to read?"),
        ("怎么清洗空调", "空调如何清洗"),
        ("泰山有多高", "泰山的高度是多少"),
        ("二十五公里是多少米", "25公里等于多少米"),
        ("土豆怎么保存", "怎么储存马铃薯"),
    ],
)
def test_rewordings_pass(tier_of, stored, asked):
    assert tier_of(stored, asked, 0.92) == tier_of(asked, stored, 0.92) == "semantic"


@pytest.mark.parametrize(
    ("stored", "asked"),
    [
        ("How do I prevent muscle cramps?", "How do I avoid muscle cramps?"),
        ("What are common flu symptoms?", "What are flu symptoms?"),
    ],
)
def test_loose_words_pass_only_when_the_vectors_are_very_close(tier_of, stored, asked):
    assert tier_of(stored, asked, 0.97) == "semantic"
    assert tier_of(stored, asked, 0.82) is None
