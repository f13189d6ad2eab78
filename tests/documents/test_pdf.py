import random
from collections import Counter
from itertools import chain, pairwise, zip_longest

import pytest

pytest.importorskip("pypdfium2")

from tests.documents.pdf_files import grid, lines, pdf, prose, text
from warmgate.documents.parsing import parse
from warmgate.documents.parsing.pdf import read_pdf, reading
from warmgate.documents.structure import DocumentError

RIVER = (
    "The river rises in the northern hills and runs south through three counties, gathering the water of "
    "many small streams, until it meets the sea beside the old harbour, where the ferries wait for the tide."
)
ORCHARD = (
    "Orchards cover the slopes on the western side, and in a good year they yield more apples than the "
    "presses of the valley can take, so that much of the crop leaves by rail for the markets of the capital."
)
ROWS = [["City", "Staff", "State"], ["Oslo", "12", "open"], ["Lima", "7", "closed"], ["Pune", "30", "open"]]
TABLE = "\n".join(map("\t".join, ROWS))


def blocks(*pages, **options):
    document = read_pdf(pdf(*pages, **options))
    return [(block.kind, document.text[block.start : block.end]) for block in document.blocks]


def texts(*pages, **options):
    return [words for _, words in blocks(*pages, **options)]


def cells(rows, y=100):
    return [
        text(80 + 120 * c, y + 20 * r, cell)
        for r, row in enumerate(rows)
        for c, cell in enumerate(row)
        if cell
    ]


def test_lines_are_joined_into_paragraphs():
    assert texts(prose(72, 100, RIVER) + prose(72, 146, ORCHARD)) == [RIVER, ORCHARD]


def test_chinese_lines_are_joined_without_spaces():
    rows = [
        "河流发源于北部的山地，向南流经三个县，沿途汇",
        "集许多小溪，最后在旧港口旁边入海。",
        "西坡遍布果园。",
    ]
    assert texts(lines(72, 100, rows, font="chinese")) == [rows[0] + rows[1], rows[2]]


@pytest.mark.parametrize(
    ("head", "tail", "whole"),
    [
        ("re", "trieval", "retrieval"),
        ("open", "domain", "open-domain"),
        ("COVID", "19", "COVID-19"),
        ("Soekarno", "Hatta", "Soekarno-Hatta"),
        ("subop", "timal", "suboptimal"),
    ],
)
def test_a_hyphen_stays_only_where_it_belongs(head, tail, whole):
    opening = "A line that is long enough to fill its column ends with"
    assert texts(lines(72, 100, [f"{opening} {head}-", f"{tail} here."])) == [f"{opening} {whole} here."]


def test_ligatures_are_mended():
    assert texts([text(72, 100, "The \1rst is di\2cult.")]) == ["The first is difficult."]


def test_an_exponent_stays_raised():
    page = [
        "BT /plain 10 Tf 72 700 Td (About 10) Tj /plain 7 Tf 4 Ts (3) Tj /plain 10 Tf 0 Ts ( cells) Tj ET"
    ]
    assert texts(page) == ["About 10³ cells"]


@pytest.mark.parametrize("drawn", ["in order", "right first", "row by row"])
def test_columns_are_read_in_order(drawn):
    left, right = prose(72, 130, RIVER, 45), prose(320, 130, ORCHARD, 45)
    by_rows = list(chain(*zip_longest(left, right, fillvalue="")))
    body = {"in order": left + right, "right first": right + left, "row by row": by_rows}[drawn]
    assert texts([*body, text(220, 90, "Notes on the valley", 18)]) == [
        "# Notes on the valley",
        RIVER,
        ORCHARD,
    ]


def test_a_sentence_crosses_a_page_with_a_footnote_head_and_number():
    river = prose(72, 130, RIVER, 75)
    bodies = [prose(72, 130, ORCHARD), [*river[:2], text(72, 650, "1 A note.", 8)], river[2:]]
    pages = [[text(72, 40, "Survey"), *body, text(300, 750, str(n))] for n, body in enumerate(bodies, 7)]
    document = read_pdf(pdf(*pages))
    assert document.text == f"Survey\n\n{ORCHARD}\n\n1 A note.\n\n{RIVER}"
    places = [document.text.index(words) for words in ("Orchards", "A note", "The river", "the tide")]
    assert [document.page_at(place) for place in places] == [1, 2, 2, 3]


def test_what_repeats_in_the_body_or_differs_in_the_margin_is_kept():
    pages = [[text(72, 40, f"Invoice {n}"), *prose(72, 130, RIVER), text(72, 400, "Paid")] for n in range(4)]
    assert texts(*pages) == [each for n in range(4) for each in (f"Invoice {n}", RIVER, "Paid")]


def test_blank_pages_keep_their_numbers():
    document = read_pdf(pdf([], [text(72, 100, "Two.")], [], [text(72, 100, "Four.")], []))
    assert [document.page_at(document.text.index(word)) for word in ("Two", "Four")] == [2, 4]
    assert (len(document.page_starts), document.warnings) == (5, [])


@pytest.mark.parametrize(
    "rules", ["", grid([72, 192, 312, 432], [86, 106, 126, 146, 166])], ids=["bare", "ruled"]
)
def test_rows_stay_together_in_whatever_order_they_are_drawn(rules):
    for seed in range(5):
        page = cells(ROWS)
        random.Random(seed).shuffle(page)
        document = read_pdf(pdf([*page, rules]))
        assert (document.text, [block.kind for block in document.blocks]) == (TABLE, ["table"])
        assert document.text[: document.blocks[0].header_end] == "City\tStaff\tState"


def test_an_empty_cell_keeps_its_place():
    assert texts(cells([*ROWS, ["Graz", "", "open"]])) == [TABLE + "\nGraz\t\topen"]


def test_a_ruled_cell_may_wrap():
    page = [grid([72, 192, 312], [86, 106, 140]), *cells([["Item", "Amount"]])]
    page += lines(80, 120, ["归属于股东的净", "利润"], font="chinese") + lines(200, 120, ["1,234,5", "67.00"])
    assert texts(page) == ["Item\tAmount\n归属于股东的净利润\t1,234,567.00"]


def test_a_table_goes_on_over_a_page():
    document = read_pdf(pdf(cells(ROWS), cells([ROWS[0], ["Graz", "4", "open"]])))
    assert document.text == TABLE + "\nGraz\t4\topen"
    assert document.page_at(document.text.index("Graz")) == 2


def test_a_page_on_its_side():
    page = ["0 1 -1 0 792 0 cm\n", *cells(ROWS, 300), grid([72, 192, 312, 432], [286, 306, 326, 346, 366])]
    assert texts([*page, *prose(72, 400, RIVER)], page_keys="/Rotate 90") == [TABLE, RIVER]


def test_headings_by_their_type():
    page = [text(72, 70, "The valley", 20), text(72, 100, "1 Water", 12, "bold"), *prose(72, 120, RIVER)]
    page += [text(72, 180, "1.1 Fruit", 12, "bold"), *prose(72, 200, ORCHARD)]
    document = read_pdf(pdf(page))
    assert document.text.split("\n\n") == ["# The valley", "## 1 Water", RIVER, "### 1.1 Fruit", ORCHARD]
    assert ([block.level for block in document.blocks], document.title) == ([1, 2, 0, 3, 0], "The valley")


def test_headings_by_bookmarks():
    outline = "/Outlines<</First<</Title(Water)/Dest[3 0 R/Fit]>>>>"
    page = [text(72, 100, "2.1 Water"), *prose(72, 125, RIVER)]
    assert blocks(page, catalog=outline) == [("heading", "# 2.1 Water"), ("paragraph", RIVER)]


def test_code_keeps_its_lines_and_formulas_stand_alone():
    page = [
        *prose(72, 100, RIVER),
        text(72, 160, "if ready:", font="code"),
        text(96, 172, "go()", font="code"),
    ]
    page += [text(250, 210, "y = a x + b"), text(500, 210, "(1)")]
    assert blocks(page)[1:] == [("code", "if ready:\n    go()"), ("formula", "y = a x + b (1)")]


def test_list_items_are_paragraphs():
    assert texts(lines(72, 100, ["• apples", "• pears", "1. wash"])) == ["• apples", "• pears", "1. wash"]


def test_no_letter_is_lost_or_moved_to_another_page():
    for seed in range(60):
        chance, pages, letters = random.Random(seed), [], []
        for _ in range(2):
            page, printed = [grid([60, 200, 340], [90, 150, 210])] * chance.randrange(2), ""
            for x in chance.sample([72, 320], chance.randint(1, 2)):
                for y in range(100, 100 + 12 * chance.randint(1, 25), 12):
                    words = " ".join(chance.sample(RIVER.split(), chance.choice([1, 3, 7, 7, 7])))
                    style = chance.choice([10] * 6 + [8, 12]), chance.choice(["plain"] * 8 + ["bold", "code"])
                    page.append(text(x, y, words[:32], *style))
                    printed += words[:32]
            pages.append(page)
            letters.append(Counter(filter(str.isalpha, printed)))
        document = read_pdf(pdf(*pages))
        read = [document.text[start:end] for start, end in pairwise([*document.page_starts, None])]
        assert [Counter(filter(str.isalpha, page)) for page in read] == letters, seed
        assert all(before.start < before.end < after.start for before, after in pairwise(document.blocks))


LOCK = f"/ID[<00><00>]/Encrypt<</Filter/Standard/V 1/R 2/P -4/O<{'11' * 32}>/U<{'22' * 32}>>>"


@pytest.mark.parametrize(
    ("data", "cause"),
    [
        (b"", "empty"),
        (b"<html>Not found</html>", "not a PDF"),
        (pdf(prose(72, 100, RIVER))[:200], "cut short"),
        (b"%PDF-1.7\nnothing\n%%EOF", "damaged"),
        (pdf([]), "no text"),
        (pdf(prose(72, 100, RIVER), trailer=LOCK), "password"),
        (pdf(prose(72, 100, RIVER), trailer="/Encrypt<</Filter/Adobe.PubSec>>"), "certificate"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_an_unreadable_file_names_the_cause(data, cause):
    with pytest.raises(DocumentError, match=cause):
        read_pdf(data)


def test_a_damaged_page_is_named_and_the_rest_is_read():
    document = read_pdf(pdf(prose(72, 100, RIVER), []).replace(b"5 0 R]", b"9 0 R]"))
    assert (document.text, document.warnings) == (RIVER, ["Damaged, and left out: page 2."])


def test_too_many_pages_are_refused(monkeypatch):
    monkeypatch.setattr(reading, "MOST_PAGES", 2)
    with pytest.raises(DocumentError, match=r"has 3 pages\. The limit is 2"):
        read_pdf(pdf([], [], []))


def test_damage_gives_a_document_or_a_named_refusal():
    whole = pdf([*prose(72, 200, RIVER), *cells(ROWS), grid([72, 192, 312, 432], [86, 106, 126, 146, 166])])
    chance, outcomes = random.Random(0), set()
    for _ in range(300):
        data = bytearray(whole)
        for _ in range(8):
            data[chance.randrange(len(data))] = chance.choice(b"0123456789-. \0\xff")
        try:
            outcomes.add(bool(read_pdf(bytes(data)).text.encode()))
        except DocumentError as error:
            outcomes.add(error.code)
    assert outcomes == {True, "invalid_file"}


@pytest.mark.parametrize(
    ("kind", "catalog"),
    [("Widget/FT/Tx/T(name)", "/AcroForm<</Fields[]>>"), ("FreeText", "")],
    ids=["field", "typed"],
)
def test_what_is_filled_into_a_form_is_read(kind, catalog):
    # The second page's drawing serves as the field's appearance.
    field = f"/Annots[<</Subtype/{kind}/F 4/Rect[0 0 612 792]/AP<</N 6 0 R>>>>]"
    data = pdf([text(72, 100, "Name:")], [text(105, 100, "Ada")], page_keys=field, catalog=catalog)
    data = data.replace(b"/Count 2/Kids[3 0 R 5 0 R]", b"/Count 1/Kids[3 0 R]")
    data = data.replace(b"6 0 obj\n<<", b"6 0 obj\n<</BBox[0 0 612 792]")
    assert read_pdf(data).text == "Name: Ada"


def test_a_value_that_the_filling_program_did_not_draw_is_read():
    field = "/Annots[<</Subtype/Widget/FT/Tx/T(name)/V(Ada)/DA(/Helv 10 Tf 0 g)/F 4/Rect[105 688 200 702]>>]"
    form = "/AcroForm<</Fields[]/NeedAppearances true"
    form += "/DR<</Font<</Helv<</Type/Font/Subtype/Type1/BaseFont/Helvetica>>>>>>>>"
    assert read_pdf(pdf([text(72, 100, "Name:")], page_keys=field, catalog=form)).text == "Name: Ada"


def test_what_a_download_added_at_either_end_is_passed_over():
    document = parse(b"<br>Warning\n" * 500 + pdf(prose(72, 100, RIVER)) + bytes(9000), "report.PDF")
    assert (document.text, document.warnings) == (RIVER, [])


def test_attached_files_give_a_warning():
    attached = "/Names<</EmbeddedFiles<</Names[(a.pdf)<</Type/Filespec/F(a.pdf)>>]>>>>"
    [warning] = read_pdf(pdf(prose(72, 100, RIVER), catalog=attached)).warnings
    assert "attached" in warning
