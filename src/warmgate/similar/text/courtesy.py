"""Takes politeness and closing punctuation off the ends of a question.

Only the ends, and mostly where punctuation sets it apart: "Who sang Thank You" keeps its last words.
"""

import re

_STOP = r"(?:[,.!:;~-]+|\ -+(?=\ ))\ ?"
_ASKS = r"(?=(?:what|who|whom|whose|which|when|where|why|how)\b)"
_REQUEST = (
    "explain|tell|write|give|show|list|describe|help|make|create|generate|suggest|recommend|find"
    "|summari[sz]e|compare|define|name|draft|compose|calculate|compute|solve|convert|translate|outline"
    "|check|fix|correct|rewrite|plan|clarify|come up|break down|elaborate|advise|identify|please"
    "|kindly|briefly|quickly|let me|share|provide|teach|walk|brainstorm|think up|think of|put together"
    "|work out|figure out|look up|point|guide|estimate|sketch|prepare|design|propose|offer|pick|rank|review"
    "|derive|prove|demonstrate|illustrate|go over|run through|sum up|lay out|remind|assist|produce|craft"
    "|map out|sketch out|spell out|jot down|point out|look into|go through|talk me|fill me|get me|search"
)
_ADDRESSEE = "there|all|everyone|everybody|folks|guys|team|friends?|mate|buddy|assistant|bot|ai|sir|madam"
_ADDRESSEE += "|claude|chatgpt|gpt"
_CHINESE_ADDRESSEE = "大家|老师|各位|医生|大夫|律师|客服|师傅|老板|专家|助手|小助手|大佬|大神|朋友|亲"
_CHINESE_ASKS = "怎|如何|为什么|为啥|什么|哪|谁"
_CHINESE_REQUEST = (
    "帮|给我|为我|替我|告诉|教我|把|将|用|写|解释|介绍|推荐|说|讲|列|描述|分析|总结|比较|对比|计算|算|查|找|翻译"
    "|生成|提供|简[单要述]|详细|举|打开|关闭|开启|播放|设[置计]|制定|回答|起草|编|做|画|拟|想|看|出|取|起|整理|规划|安排"
)
_OPENING = re.compile(
    rf"""(?:hi|hiya|hello|hey|heya|howdy|greetings|good\ (?:morning|afternoon|evening|day))
        (?:\ (?:again|{_ADDRESSEE}))?
        (?:{_STOP}|\ {_ASKS}|\ (?=(?:can|could|would)\ you|please))
    | (?:dear\ (?:{_ADDRESSEE})|yo|morning|evening|apologies|(?:quick\ )?favou?r),\ ?
    | (?:excuse\ me|pardon(?:\ me)?|(?:thanks|thank\ you)(?:\ in\ advance)?
        |(?:sorry|apologies)(?:\ to\ (?:bother|trouble|disturb|bug)\ you
            |\ to\ (?:ask|interrupt)|\ for\ (?:asking
            |bothering\ you|the\ (?:basic|silly|dumb|stupid)\ question))?
        |(?:i\ )?hope\ you(?:'re|\ are)\ (?:doing\ )?well|(?:silly|dumb|stupid|random|small)\ question
        |if\ it(?:'s|\ is)\ (?:not\ too\ much|no)\ trouble|if\ i\ may(?:\ ask)?|one\ more\ (?:thing|question)
        |ok|okay|um+
        |(?:just\ )?(?:a\ |one\ )?quick\ (?:question|one)|i\ have\ a\ (?:quick\ )?question|question
        |by\ the\ way|btw
        |(?:just\ )?(?:out\ of\ curiosity|curious|wondering)
        |if\ you\ (?:don'?t\ mind(?:\ me\ asking)?|can|could)
        |if\ possible|when\ you\ (?:have|get)\ a\ (?:moment|minute|chance|second|sec))(?:{_STOP}(?:but\ )?
        |\ {_ASKS})
    | (?:please|pls|plz|kindly)(?:{_STOP}|\ (?!(?:is|means?|in|vs|or|and)\b))
    | (?:(?:can|could|would|will)\ (?:you|u|someone|somebody|anyone)(?:\ possibly|\ maybe|\ just)?
        |would\ you\ be\ (?:able|so\ kind\ as|kind\ enough)\ to
        |i(?:'d|\ would)\ (?:like|love)\ you\ to|i\ (?:want|need)\ you\ to
        |i(?:'d|\ would)\ (?:appreciate\ it
        |be\ grateful)\ if\ you(?:\ could|\ would|'d)|do\ me\ a\ favou?r(?:\ and)?
        |be\ (?:so\ kind\ as|kind\ enough)\ to),?\ (?=(?:{_REQUEST.replace(" ", "[ ]")})\b)
    | i(?:\ was|'m|\ am)\ (?:just\ )?(?:wondering|curious)(?:{_STOP}|\ {_ASKS}|\ if\ (?:you\ (?:could|can)\ ))
    | (?:(?:(?:would|do)\ you\ mind\ telling|tell)\ me|let\ me\ know|do\ you\ (?:happen\ to\ )?know
        |does\ any(?:one|body)\ know
        |(?:may|can|could)\ i\ ask
        |i(?:(?:'d|\ would)\ (?:like|love)|\ want|\ need)\ to\ (?:know|ask)|i\ wonder)(?:{_STOP}|\ {_ASKS})
    | 【(?:急+|求助|请教|提问|在线等)】\ ?
    | (?:{_CHINESE_ADDRESSEE})们?,\ ?(?=[你您]好|请|麻烦|我?想问)
    | (?:冒昧地?|弱弱[地的]?|顺便|我?想)(?:问|请问|请教|咨询|打听)(?:一句|一声|个问题|一个问题
        |个事儿?)(?:{_STOP})?
    | (?:冒昧地?|弱弱[地的]?|顺便)(?=问一?下|请问|请教)
    | (?:问|请教|咨询|打听)(?:[你您]|大家|各位)?一?个(?:小?问题|事儿?)[啊哈]?{_STOP}
    | (?:(?:{_CHINESE_ADDRESSEE})?[你您]们?好|(?:各位)?(?:{_CHINESE_ADDRESSEE})们?好|有劳了?|拜托了?
        |辛苦[你您]?了|[早晚]安|上午好|中午好|嘿|在不在|方便的话|如果方便的话|可以的话|
        哈[喽啰]|嗨|在吗|早上好|下午好|晚上好|不好意思|抱歉
        |对不起|劳驾|打扰(?:了|一下|您了)?
        |谢谢|求助|求教|请教|各位|亲|急|麻烦[你您]?了?|求解|提问)[啊呀]?(?:[?]\ ?|{_STOP}|\
        |(?=请|麻烦|打扰|我?想问))
    | (?:麻烦|我?想)?(?:请问(?!题)(?:一?下)?|(?:请教|咨询|问)[你您]?(?:一下|下(?![午周个面载雨])))(?:大家
        |各位)?(?:{_STOP})?
    | 我?想(?:问问?(?!题)|知道|请教)(?:{_STOP})?(?=.{{0,60}}(?:{_CHINESE_ASKS}|多少|吗))
    | (?:有?谁|有人|有没有人)知道(?:{_STOP})?(?=.{{0,60}}(?:{_CHINESE_ASKS}|多少))
    | 告诉我(?:一下)?(?:{_STOP})?(?=.{{0,60}}(?:{_CHINESE_ASKS}|多少))
    | (?:请|麻烦|烦请|劳烦|劳驾|拜托)[你您]?(?={_CHINESE_REQUEST}|{_CHINESE_ASKS})
    | [你您]?(?:能不能|可不可以|能否|可否)(?=帮|给我|告诉我|为我|替我|麻烦|请)
    | (?:帮我|帮忙|替我)(?={_CHINESE_REQUEST})
    | [,;?!]+\ ? | (?:\.\ ?){(2,)} | [-•]\ (?=[A-Za-z]{3})""",
    re.VERBOSE | re.IGNORECASE,
)
# "Can you ... for me?" around a request.
_CHINESE_FRAME = re.compile(
    r"[你您]?(?:能|可以|方便)(?:请你|麻烦你)?((?:帮我|帮忙|给我|告诉我|为我|替我).{2,})[吗么嘛]"
)
_ENGLISH_FRAME = re.compile(
    r"((?:explain|describe|list|define|summari[sz]e|calculate|convert|compare|outline|solve|draft|brainstorm"
    r"|write|generate|create|compose) (?:(?!\b(?:is|are|best|good|right|works?|means?)\b).){2,}) for me",
    re.IGNORECASE,
)
_CLOSING = re.compile(
    # The look ahead only saves time.
    r"""(?=[,.?!;~:\ 谢🙏😊🙂😀😄])(?: [,.?!;~]\ ?(?: (?:many\ )?thanks(?:\ a\ lot|\ so\ much|\ very\ much)?
        | thank\ (?:you|u)(?:\ (?:so|very)\ much)?
        | (?:best|kind|warm)\ regards | regards | thanks\ (?:a\ (?:bunch|million|ton)|again) | much\ obliged
        | (?:i\ )?(?:really\ )?appreciate\ (?:it|(?:the|your|any)\ help) | just\ (?:curious|wondering)
        | if\ you\ (?:would|know) | when\ you\ (?:can|(?:have|get)\ a\ (?:moment|minute|chance))
        | (?<=,\ )(?:would|will|could)\ you | thx | ty | tia | cheers | (?:much\ |any\ help\ (?:is\ )?
        |any\ help\ would\ be\ )appreciated
        | please\ (?:help|advise)
        | i(?:'d|\ would)?\ appreciate\ it | if\ you\ (?:can|could|don'?t\ mind) | if\ possible | please
        | pls | plz
        )(?:\ in\ advance|\ for\ (?:your|the|any)\ (?:help|time|advice))?
    | (?<!\bsay)(?<!\bto)(?<!\bword)(?<!\bof)(?<!\bfor)(?<!\bis)(?<!\byou)(?<!\bi)(?<!\band)(?<!\bor)
        \ (?-i:please|pls|plz|thx)
    | [,.?!;~\ ]\ ?(?: (?:非常|十分|万分)?(?:谢谢|多谢|感谢)(?:[你您]|大家|各位|大[佬神]|老师|医生)?
        (?:的?(?:帮助|解答|回答))? | 谢[了啦] | (?:麻烦|请|帮忙)(?:解答|告知|指点)一?下
        | 麻烦[你您]?[了啦] | 拜托(?:[你您]?了|拜托)? | 辛苦[你您]?[了啦] | 有劳[你您]?了? | 劳烦了 | 费心了
        | 感激不尽 | 不胜感激 | 先谢[过谢]?了? | 提前感?谢谢? | 感恩 | 请赐教 | 望解答 | 望告知
        | 请告知 | 求告知
        | 急+ | 急求 | 跪求 | 在线等 | 求解答? | 求助 | 求指[教点导] | 求大神 | 请指教 | 好吗 )[了啦啊哈哦]?
    | (?<=[\u4e00-\u9fff])(?<![说用写是和的])\ (?:thanks|thank\ you)
    | (?:[?!.]\ ?|(?<=please)\ ?|(?<=thanks)\ ?|(?<=谢谢)\ ?)(?:[🙏😊🙂😀😄]+|:-?\))
    | (?<=[吗呢啊])谢谢 )$""",
    re.VERBOSE | re.IGNORECASE,
)
# With no mark before it, thanks closes only a how-to question that is not about thanking.
_BARE_THANKS = re.compile(
    r"(how (?:do i|can i|to) \w+ .{3,}?)(?<!\ba)(?<!\bto)(?<!\bfor)(?<!\bof)"
    r"(?<!\bwith)(?<!\band)(?<!\bor) (?:thanks|thank you)"
    r"|(.{0,40}(?:怎么|如何).{3,}?)(?<![的句声个和与跟或])谢谢",
    re.IGNORECASE,
)
_ABOUT_THANKS = re.compile(
    r"(?i)\b(?:say|sign|writ|spell|repl|respon|answer|express|giv|send|word|play|sing|tell|use|pronounc)"
    r"|[说写回讲唱读拼表用答译]"
)
_LONGEST_CLOSING = 50
_FACTORIAL = re.compile(r"(?:[0-9)]|\b[nkx])!+$")
_MOST_LAYERS = 6


def without_courtesy(folded: str) -> str:
    text = _without_stop(folded)
    for _ in range(_MOST_LAYERS):
        if opening := _OPENING.match(text):
            text = text[opening.end() :].lstrip()
        elif closing := _CLOSING.search(text, max(0, len(text) - _LONGEST_CLOSING)):
            # The mark before "thanks" may be a factorial's.
            text = _without_stop(text[: closing.start() + text.startswith("!", closing.start())])
        elif frame := _CHINESE_FRAME.fullmatch(text) or _ENGLISH_FRAME.fullmatch(text):
            text = frame[1]
        elif text.endswith(("thanks", "thank you", "谢谢")) and (bare := _without_bare_thanks(text)):
            text = bare
        else:
            break
    return text


def _without_bare_thanks(text: str) -> str | None:
    found = None if _ABOUT_THANKS.search(text) else _BARE_THANKS.fullmatch(text)
    return (found[1] or found[2]) if found else None


def _without_stop(text: str) -> str:
    bare = text.rstrip(" .,;?!~")
    marks = text[len(bare) :]
    with_bangs = bare + marks[: len(marks) - len(marks.lstrip("!"))]
    return with_bangs if with_bangs != bare and _FACTORIAL.search(bare[-2:] + "!") else bare
