"""What stands around a question: courtesy may go, text that is handed over may not change."""

import pytest


@pytest.mark.parametrize(
    ("stored", "asked"),
    [
        ("Anything off here? I recieved it", "Anything off here? I received it"),
        ("Tidy up - we like it alot", "Tidy up - we like it a lot"),
        ("Look over my note: what time is teh meeting", "Look over my note: what time is the meeting"),
        ("Put in German: good night, thank you", "Put in German: good night"),
        ("Is recieve correct", "Is receive correct"),
        ("帮我看看有没有问题：你怎么按装软件", "帮我看看有没有问题：你怎么安装软件"),
        ("迫不急待对吗", "迫不及待对吗"),
        ("How do I politely say no thanks", "How do I politely say no"),
        ("怎么区分对不起和谢谢", "怎么区分对不起和"),
        ("List the foods that are safe for me", "List the foods that are safe for you"),
        ("Where do you work", "Where do I work"),
        ("How do you store my data", "How do I store my data"),
        ("How can you help me", "How can I help you"),
        ("下雨了吗", "下雨吗"),
    ],
)
def test_no_tier_serves(tier_of, stored, asked):
    assert tier_of(stored, asked) is None
    assert tier_of(asked, stored) is None


@pytest.mark.parametrize(
    ("stored", "asked", "tier"),
    [
        ("Explain inflation", "Sorry to interrupt, but could you explain inflation for me?", "normalized"),
        ("How do I boil eggs", "Hey folks! Quick question — how do i boil eggs thanks", "normalized"),
        ("怎么煮鸡蛋", "老师您好，请教一个问题，怎么煮鸡蛋，感谢您的帮助", "normalized"),
        ("Why doesn't it rain in May", "WHY DOESN'T IT RAIN IN MAY", "normalized"),
        ("excel怎么求和", "Excel怎么求和", "normalized"),
        ("Travel: how do I renew a passprot", "Travel: how do I renew a passport", "fuzzy"),
        ("How much does a passport cost", "What is the price of a passport", "semantic"),
        ("Who is the tallest man in the world", "Who is the tallest man", "semantic"),
    ],
)
def test_the_strictest_tier_that_serves(tier_of, stored, asked, tier):
    assert tier_of(stored, asked) == tier
