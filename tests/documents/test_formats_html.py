import pytest

from warmgate.documents.parsing import parse
from warmgate.documents.structure import DocumentError


def text_of(page):
    return parse(page.encode(), "page.html").text


def test_structure():
    page = """<title>Guide</title><H2>Set <b>up</b></H2>Loose
        words<p>10<sup>3</sup> &amp; <math alttext="x^2"><mi>x</mi></math><br>next
        <ol start=3 type=A><li><p>one</p><ul><li>inner</ul><li>two</ol>
        <pre>\nif a:\n    <i>b</i></pre><math display=block alttext="a=b"></math>"""
    document = parse(page.encode(), "page.HTM")
    assert document.title == "Guide"
    assert [(block.kind, document.text[block.start : block.end]) for block in document.blocks] == [
        ("heading", "## Set up"),
        ("paragraph", "Loose words"),
        ("paragraph", "10³ & $x^2$\nnext"),
        ("paragraph", "C. one"),
        ("paragraph", "  - inner"),
        ("paragraph", "D. two"),
        ("code", "if a:\n    b"),
        ("formula", "$$a=b$$"),
    ]


def test_clutter_goes_and_content_stays():
    page = """<nav>Home</nav><div class="top-menu"><a href=/a>About</a></div><style>p{}</style>
        <p>Be<script>run()</script>fore<!-- note --><p hidden>Secret<div class=menu>Soup, 4 euros</div>
        <div style="display:none"><main>Shown by a script</main></div></body></html><p>After"""
    assert text_of(page) == "Before\n\nSoup, 4 euros\n\nShown by a script\n\nAfter"


def test_cells_stay_in_their_columns():
    page = """<table><caption>Stock</caption><thead><tr><th colspan=2>Item<th>Count</thead>
        <tr><td rowspan=2>Tea<td><p>loose</p><p>green</p><td>1<tr><td><td>2</table>"""
    document = parse(page.encode(), "page.html")
    assert document.text == "Stock\n\nItem\t\tCount\nTea\tloose green\t1\nTea\t\t2"
    assert document.text[document.blocks[1].start : document.blocks[1].header_end] == "Item\t\tCount"


def test_tables_for_layout_and_broken_tables_lose_nothing():
    assert (
        text_of("<table><tr><td><h1>Title</h1><td><table><tr><td>a<td>b</table></table>") == "# Title\n\na\tb"
    )
    assert text_of("<table><tr><td>a<td>b</tr><p>stray</p></table>").split() == ["a", "b", "stray"]


@pytest.mark.parametrize(
    ("label", "encoding", "words"),
    [
        ("gb2312", "gbk", "喆"),
        ("gb2312", "utf-8", "重新保存的网页"),
        ("utf-8", "gbk", "重新保存的网页"),
        ("", "big5", "沒有宣告編碼的網頁"),
        ("iso-8859-2", "iso-8859-2", "Łódź"),
        ("iso-8859-1", "cp1252", "don’t"),
        ("nonsense", "cp1252", "café"),
        ("gbk", "utf-16", "网页"),
    ],
)
def test_encodings_declared_or_not(label, encoding, words):
    assert parse(f'<meta charset="{label}"><p>{words}</p>'.encode(encoding), "page.html").text == words


def test_deep_nesting_is_read_or_refused_but_never_cut_short():
    assert text_of("<font>a " * 1500 + "end").endswith("a end")
    with pytest.raises(DocumentError, match="nested too deeply"):
        text_of("<div>a" * 5000)


def test_a_page_made_by_scripts_says_so():
    assert "scripts" in parse(b"<div id=app></div><script>draw()</script>", "page.html").warnings[0]


def test_spans_cannot_widen_a_table_without_end():
    with pytest.raises(DocumentError, match="columns"):
        text_of("<table>" + "<tr><td rowspan=9999>a<td>b" * 1100)
