"""Recognises text in which every character may matter."""

import re

from warmgate.similar.text.tokens import HAN, by_character, tokenize

_CODE = re.compile(
    r"""[`{}\\] | ~~~ | [=!<>+*/|&:-]= | [=-]> | :: | && | \|\| | << | >> | \*\* | // | \s\|\s
    | </?[A-Za-z]+[ >]
    | [A-Za-z0-9_\])][\[] | [A-Za-z_]\((?!s\)) | [A-Za-z0-9]_[A-Za-z0-9] | __ | \$[A-Za-z_(?!#@*$]
    | \ \.[a-z]+\ ?[.#>][a-z] | \*\ \* | <-
    | (?<![A-Za-z0-9)])--?[A-Za-z] | \+\+[A-Za-z] | (?<![A-Za-z])[abd-fh-z](?:\+\+|--)
    | (?<![A-Za-z0-9])[~.]?/[A-Za-z.] | [A-Za-z0-9]@[A-Za-z] | [A-Za-z]\ ?=\ ?["'\[] | \[[-\^0-9"'] | \.\*
    | \)\ ?; | \#include | (?<![A-Za-z])(?:sudo|chmod|chown|printf|println|elif|xargs)\ """,
    re.VERBOSE,
)
_COMMAND = re.compile(
    r"""(?<![a-z])(?: select\ (?:\*|distinct\ |[\w.]{1,40}(?:,\ ?[\w.]{1,40}){0,20}\ from\ \w{1,40}
        (?:$|;|\ (?:where|join|order|group|limit)\b))
    | insert\ into\ \w{1,40}\ (?:values|\() | delete\ from\ \w{1,40}(?:;|\ where) | update\ \w{1,40}\ set[ ]
    | (?:drop|alter|truncate)\ table\ (?!in\b)
    | (?:pip|npm|apt|apt-get|brew|yum|cargo)\ (?:install|remove|add)[ ]
    | from\ [\w.]{1,40}\ import\ \w{1,40}$ | ^(?:import|cd|ls|rm|mv|cp|mkdir|grep)\ [\w.]{1,40}$ )""",
    re.VERBOSE,
)
_SQL = re.compile(r"SELECT .{1,200} FROM |(?:INSERT INTO|DELETE FROM|CREATE TABLE) ")

# These work on text, whether or not it is marked off from the request.
_ALWAYS_EDITS = re.compile(
    r"""\b(?: proof-?read | spell-?check | rephrase | reword | paraphrase | misspel+(?:ed|t) | spel+(?:ed|t)
    | (?:fix|correct|check)\ (?:the\ |my\ |this\ |any\ |for\ )?(?:spelling|grammar|typos?|punctuation
    |sentence)
    | (?:any|the|for)\ (?:typos|(?:mistakes?|errors?)\ (?:here|in\ th(?:is|e\ following)))
    | is\ this\ (?:correct|right)
    | (?:fix|correct|edit|improve|polish|revise|shorten|summari[sz]e|reverse|complete)\ (?:this
    |the\ following)
    | make\ this\ (?:sound|more|less|shorter|longer) | (?:this|following)\ (?:sentence|paragraph|text|string)
    | (?:you|i|to)\ spell | ^spell | spelling\ of | correct\ spelling | grammatical(?:ly)? | anagrams?
    | palindrome | capitali[sz]ed | punctuated
    | (?:typed?|write|wrote|written|word|worded)\ (?:this|that|it)\ (?:right|correctly|properly)
    | (?:in|into|to)\ (?:english|french|spanish|german|italian|portuguese|russian|chinese|japanese|korean
        |arabic|hindi|dutch|latin)(?=:)
    | (?:spot|find|mark)\ (?:the|any|my)\ (?:mistakes?|errors?)$
    | (?:how\ many|count\ the|number\ of)\ (?:letters|characters|words|vowels|consonants|syllables|spaces
    |commas|\w'?s?\ )
    | (?:to|in|into)\ (?:all\ caps|(?:upper|lower|title|camel|snake)[ -]?case) | ^capitali[sz]e | ^punctuate
    | ^(?:translate|rewrite|repeat|echo|say|transliterate|unscramble) | repeat\ after )\b""",
    re.VERBOSE,
)
_ALWAYS_EDITS_IN_CHINESE = re.compile(
    r"""错别字 | 这[句段]话 | 错字 | 病句 | 语病 | 润色 | 校对 | 纠错 | 改写 | 缩句 | 扩句 | 标点 | 几个字
    | [英中日韩法德俄][语文][^:]{0,4}: | 这[么样][写说] | 别字 | [英汉中日]译[英汉中日]
        | 注拼?音 | 通顺
    | 多少个字 | 跟着?我[读念] | 拼写
    | 译[成为] | ^翻译 | 翻译(?:一?下|$) | [的文语]翻译 | [成为](?:[大小]写|[繁简]体|拼音)""",
    re.VERBOSE,
)
# These do only when some text is marked off.
_MAY_EDIT = re.compile(
    r"""\b(?: fix | correct | edit | improve | polish | revise | rewrite | translat\w+ | summari[sz]e
    | shorten
    | expand | simplify | count | reverse | sort | convert | format | classify | extract | replace | remove
    | encode
    | decode | hash | check | complete | continue | repeat | reply | respond | spelling | grammar | typos?
    | sentiment
    | tone | sentence | text | string | following | this | these | mistakes? | errors? | wrong | letters
    | characters | words | correct(?:ing|ions?|ly) | capitali[sz]\w+ | punctuation | wording | phrasing )\b
    | 写错 | 大小写 | 毛病 | 规范 | 有错 | 有误 | 写法 | 措辞
    | 修改 | 改[一成为正下] | 翻译 | 纠正 | 检查 | 总结 | 概括 | 缩写 | 扩写 | 续写 | 统计 | 排序 | 替换
    | 提取 | 重复 | 回复 | 转换 | 倒过来
    | 这[句段] | 句子 | 下面 | 以下 | 下列 | 字符 | 字数 | 对不对 | 对吗 | 通顺""",
    re.VERBOSE,
)
_MARKED_OFF = re.compile(r"""["\n]|:(?![0-9])|(?<![a-z0-9])'[^ ]""")
_LONG_QUOTE = re.compile(rf'"(?:[^" ]+ ){{6}}[^"]*"|"[{HAN}, ]{{14,}}"')
_QUOTE = re.compile(r'["《]([^"《》]+)["》]')
# Text that is handed over: after a colon or a dash, or after a sentence that points to it.
_HANDOVER = re.compile(
    r":(?![0-9])|(?<=[a-z]) - (?=[A-Za-z]{2})|\b(?:this|these|here|following|below)(?: [a-z]{1,12}){0,2}[?.] "
)
_IDLE_SPACE = re.compile(r"(?<![A-Za-z]) | (?![A-Za-z])")
_ASKS = re.compile(
    r"^(?:what|who|which|when|where|why|how|is|are|can|should|do|does)\b|怎|如何|什么|哪|多少|吗$",
    re.IGNORECASE,
)
_BLOCK = re.compile(r"\n(?:[ \t]|\r?\n|[^\n]*\n)")

# A question about a word or phrase, which may be misspelt on purpose.
_ABOUT_WORDING = re.compile(
    r"""\b(?: means?$ | mean\ in | meaning\ of | ^define | definition\ of | stands?\ for | pronounc\w+
    | pronunciation | (?:you|i|to)\ say | the\ (?:word|phrase|term|name) | a\ word | rhymes? | synonyms?
    | antonyms? | ^is\ \S{1,30}\ (?:correct|right)$ )\b
    | ^.{2,6}(?:对吗|对不对|正确吗)$ | 是个?(?:成语|词语?)吗 | 哪个(?:对|正确) | 写法
    | 意思 | 含义 | 怎么[读念说拼] | [读拼发]音 | 组词 | 造句 | [近反同]义词 | 笔[画顺] | 部首 | 偏旁
    | [么个的]字$ | 的[英日韩][文语]""",
    re.VERBOSE,
)


def needs_exact_match(text: str, folded: str) -> bool:
    """Code, or a layout of several lines."""
    return bool(
        _BLOCK.search(text.strip())
        or _CODE.search(folded)
        or _SQL.search(folded)
        or _COMMAND.search(folded.lower())
        or _LONG_QUOTE.search(folded)
    )


def works_on_text(text: str, plain: str) -> bool:
    """A request to edit, translate or count some text, whose typos and case are then the subject."""
    lower = plain.lower()
    is_marked_off = "\n" in text.strip() or _MARKED_OFF.search(lower)
    if not lower.isascii() and _ALWAYS_EDITS_IN_CHINESE.search(lower):
        return True
    return bool(_ALWAYS_EDITS.search(lower) or (is_marked_off and _MAY_EDIT.search(lower)))


def quotes(plain: str) -> list[str]:
    """Titles and other short quoted phrases."""
    return _QUOTE.findall(plain.lower())


def keeps_passage(one: str, other: str) -> bool:
    """Whether `other` has the text that `one` hands over, letter for letter."""
    if not (mark := _HANDOVER.search(one)):
        return True
    lead, passage = one[: mark.end()], one[mark.end() :].strip('" .?!')
    size = len(by_character(tokenize(lead))) - 1
    # A short lead only names the topic: "Python: how do I sort a list".
    if size < (4 if _ASKS.search(passage) else 2):
        return True
    return _IDLE_SPACE.sub("", passage) in _IDLE_SPACE.sub("", other)


def is_about_wording(plain: str) -> bool:
    return _ABOUT_WORDING.search(plain.lower()) is not None
