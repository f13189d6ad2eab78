"""Encodings, the choice of format, and the formats that are text already."""

import random
import subprocess
import sys
from itertools import pairwise

import pytest

from warmgate.core.text_files import decode_text
from warmgate.documents.parsing import parse
from warmgate.documents.structure import DocumentError

SIMPLIFIED = "缓存让重复的问题更快得到回答。\n每个租户只能看到自己的文件。"
TRADITIONAL = "快取讓重複的問題更快得到回答。\n每個租戶只能看到自己的檔案。"
JAPANESE = "キャッシュがあれば、同じ質問にすぐ答えられます。"
UNICODE = ["utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32", "utf-32-le", "utf-32-be"]
SAVED = [
    *(
        (text, encoding)
        for text in (SIMPLIFIED, "一个没有换行的句子", "Plain words.")
        for encoding in UNICODE
    ),
    (SIMPLIFIED, "gbk"),
    (SIMPLIFIED + "𠮷€", "gb18030"),
    (TRADITIONAL, "gbk"),
    ("name: 你好", "gbk"),
    ("第1章 API的用法", "gbk"),
    (TRADITIONAL, "big5"),
    (JAPANESE, "shift_jis"),
    (JAPANESE, "euc_jp"),
    ("같은 질문에는 캐시가 바로 답을 합니다.", "euc_kr"),
    ("don’t", "cp1252"),
    ("£5 a m³, " * 20, "cp1252"),
    ("It’s “fine”—at 20°C, for €5…", "cp1252"),
    ("Größe, informação, déjà créée", "cp1252"),
]


def blocks_of(source, name):
    document = parse(source.encode(), name)
    return [(block.kind, document.text[block.start : block.end]) for block in document.blocks]


@pytest.mark.parametrize(("text", "encoding"), SAVED)
def test_common_encodings_read_alike(text, encoding):
    assert decode_text(text.encode(encoding)) == text
    document = parse(text.replace("\n", "\r\n").encode(encoding), "notes.txt")
    assert (document.text, document.warnings) == (text, [])


def test_a_rare_chinese_character_is_not_taken_for_accents():
    assert decode_text("name: 鑫".encode("gbk")) == "name: 鑫"


@pytest.mark.parametrize(
    ("text", "encoding"),
    [
        ("Кэш позволяет быстро отвечать на повторные вопросы, и каждый видит только свои файлы.", "cp1251"),
        ("Pamięć podręczna odpowiada od razu, a każdy użytkownik widzi wyłącznie własne pliki.", "cp1250"),
    ],
)
def test_a_rare_encoding_is_guessed_with_a_warning(text, encoding):
    document = parse(text.encode(encoding), "notes.txt")
    assert document.text == text
    assert "guessed" in document.warnings[0]


@pytest.mark.parametrize("encoding", ["utf-8", "gbk", "utf-16"])
def test_a_file_cut_within_a_character_keeps_the_rest(encoding):
    data = SIMPLIFIED.encode(encoding)[:-1]
    document = parse(data, "notes.txt")
    assert document.text == SIMPLIFIED[:-1] + "\ufffd"
    assert "replaced" in document.warnings[0]
    with pytest.raises(ValueError, match="save it as UTF-8"):
        decode_text(data)


@pytest.mark.parametrize(
    ("data", "name", "code", "cause"),
    [
        (random.Random(1).randbytes(4000), "a.txt", "unsupported_file", "binary"),
        (bytes(4000), "a.txt", "unsupported_file", "binary"),
        (b"\x89PNG\r\n\x1a\n", "a.md", "unsupported_file", "an image"),
        (b"{\\rtf1 words}", "a.doc", "unsupported_file", "RTF"),
        (bytes.fromhex("d0cf11e0a1b11ae1") + bytes(600), "a.docx", "unsupported_file", "old Office format"),
        (b"Not found", "a.PDF", "invalid_file", "not in that format"),
    ],
    ids=["noise", "zeros", "image", "rtf", "doc", "misnamed"],
)
def test_refusals_name_the_cause(data, name, code, cause):
    with pytest.raises(DocumentError, match=cause) as caught:
        parse(data, name)
    assert caught.value.code == code


def test_content_counts_before_the_suffix():
    assert parse(b"<!-- saved -->\n<!DOCTYPE html><p>Hello", "page.doc").text == "Hello"
    assert parse(b"A PDF begins with %PDF-1.7", "notes.txt").text == "A PDF begins with %PDF-1.7"
    assert parse(b"a,b\n1,2", "TABLE.CSV").blocks[0].kind == "table"


def test_the_package_loads_no_parser_until_it_is_used():
    code = "import sys, warmgate.documents.parsing; print(*sys.modules)"
    loaded = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True).stdout
    assert not {"lxml", "markdown_it", "charset_normalizer", "pypdfium2"} & set(loaded.split())


def test_text_has_headings_but_source_code_has_comments():
    source = "# Title\nOne\ntwo \n \n#3 is next\n```\n# note\n```\n"
    assert blocks_of(source, "a.txt") == [
        ("heading", "# Title"),
        ("paragraph", "One\ntwo"),
        ("paragraph", "#3 is next"),
        ("code", "```\n# note\n```"),
    ]
    assert {kind for kind, _ in blocks_of(source, "a.py")} == {"paragraph"}


def test_markdown_structure():
    blocks = [
        ("paragraph", "---\ntitle: 'Guide'\n---"),
        ("heading", "Setup\n====="),
        ("paragraph", "- one"),
        ("paragraph", "- two"),
        ("code", "```sh\n# note\n\nls\n```"),
        ("heading", "### Sums"),
        ("formula", "$$\na\n=\nb\n$$"),
        ("table", "| a | b |\n|---|---|\n| 1 | 2 |"),
        ("paragraph", "$$5 is no formula"),
    ]
    source = "\n\n".join(text for _, text in blocks)
    assert blocks_of(source, "a.MD") == blocks
    document = parse(source.encode(), "a.md")
    assert document.title == "Guide"
    assert [block.level for block in document.blocks if block.level] == [1, 3]
    assert source[document.blocks[7].start : document.blocks[7].header_end] == "| a | b |\n|---|---|"


@pytest.mark.parametrize("name", ["a.md", "a.txt"])
def test_any_text_is_kept_and_covered_by_ordered_blocks(name):
    parts = [
        "\n",
        "\n",
        "\n\n",
        "# ",
        "> ",
        "- ",
        "```",
        "$$",
        "a|b",
        "-|-",
        "===",
        "    ",
        "\t",
        "词",
        "\u2028",
    ]
    chance = random.Random(8)
    for _ in range(500):
        source = "".join(chance.choices(parts, k=30))
        document = parse(source.encode(), name)
        assert document.text == source
        assert all(one.end <= other.start for one, other in pairwise(document.blocks))
        covered = "".join(source[block.start : block.end] for block in document.blocks)
        assert "".join(covered.split()) == "".join(source.split())


@pytest.mark.parametrize(
    "source",
    [
        'item,price\n"Tea,\nloose","1,5"\n',
        "item;price\r\nTea, loose;1,5\r\n;\r\n",
        "sep=|\nitem|price\n\nTea, loose|1,5",
        "item\tprice\t\nTea, loose\t1,5\t",
        'Prices,\n\nitem, price\n"Tea, loose", "1,5"',
    ],
)
def test_delimited_files_are_a_table_under_its_header(source):
    document = parse(source.encode(), "a.csv")
    table = document.blocks[-1]
    assert document.text[table.start : table.end] == "item\tprice\nTea, loose\t1,5"
    assert document.text[table.start : table.header_end] == "item\tprice"


def test_a_stray_quote_loses_no_rows():
    source = 'item,price\n"Tea,1\nRice,2\n'
    document = parse(source.encode(), "a.csv")
    assert document.text == source
    assert "quote" in document.warnings[0]


@pytest.mark.parametrize("name", ["a.txt", "a.md", "a.csv", "a.html"])
def test_an_empty_file_has_no_blocks(name):
    assert parse(b"", name).blocks == parse(b"\xef\xbb\xbf\r\n", name).blocks == []
