import json
import os
import pty
import random
import subprocess
from contextlib import suppress

import openai
import pytest

from tests.support.command import COMMAND
from warmgate.cli import docs_add
from warmgate.cli.main import main
from warmgate.documents.chunking import KINDS

pytest.importorskip("pypdfium2")


@pytest.fixture
def command(home, capsys):
    def run(*arguments):
        capsys.readouterr()
        return subprocess.CompletedProcess(arguments, main(["docs", *arguments]), *capsys.readouterr())

    return run


@pytest.fixture
def sections():
    return {}


@pytest.fixture
def gateway(start, sections):
    return start(**sections)


@pytest.fixture
def docs(command, gateway):
    return lambda *arguments: command(*arguments, "--url", gateway.url)


@pytest.fixture
def client(gateway):
    with openai.OpenAI(base_url=f"{gateway.url}/v1", api_key="unused") as client:
        yield client


def write(path, content):
    os.makedirs(os.path.dirname(path) or ".", exist_ok=True)
    with open(path, "wb") as file:
        file.write(content.encode() if isinstance(content, str) else content)


def found(docs, *arguments):
    results = json.loads(docs("search", "--json", *arguments).stdout)["data"]
    return [(each["filename"], each["content"][0]["text"]) for each in results]


def uploads(client):
    return sorted(each.filename for each in client.files.list())


def test_a_folder_is_added_listed_searched_and_removed(docs, client):
    write("book/hr/leave.MD", "# Leave\r\n\r\nStaff get ten days of paid leave.")
    write("book/报销.txt", "差旅费用必须在三十天内报销，逾期不予受理。".encode("gbk"))
    for ignored in ("book/.git/notes.txt", "book/~$open.docx", "book/logo.png"):
        write(ignored, "never read")

    added = docs("add", "book", "book/报销.txt", "--store", "手册")
    assert (added.returncode, added.stderr) == (0, "")
    assert "other kinds: 1 .png" in added.stdout
    assert added.stdout.endswith("Store 手册: 2 added, 0 replaced, 0 unchanged, 0 failed.\n")
    assert docs("list").stdout.splitlines()[1].split()[1:4] == ["completed", "2", "0"]
    names = [line.split()[-1] for line in docs("list", "-s", "手册").stdout.splitlines()[1:]]
    assert names == ["book/报销.txt", "book/hr/leave.MD"]
    assert docs("search", "-s", "手册", "paid", "leave").stdout.startswith(
        "1. book/hr/leave.MD, Leave (score"
    )
    assert "三十天" in docs("search", "-s", "手册", "差旅报销").stdout
    assert "no store default. Pass --store with one of: 手册" in docs("search", "leave").stderr

    assert "no file or folder boo" in docs("remove", "-s", "手册", "book/hr", "boo").stderr
    assert len(uploads(client)) == 2
    assert docs("remove", "-s", "手册", "./book/hr/").stdout == "removed book/hr/leave.MD\n"
    assert docs("search", "-s", "手册", "leave").stdout == "Nothing was found.\n"
    assert "--all" in docs("remove", "-s", "手册").stderr
    assert docs("remove", "-s", "手册", "--all").returncode == 0
    assert (uploads(client), client.vector_stores.list().data) == ([], [])


def test_only_what_changed_is_sent_and_the_old_revision_is_erased(docs, client, monkeypatch):
    write("book/a.md", "The fee is ten euros.")
    write("book/b.md", "Doors open at nine.")
    docs("add", "book", "--attribute", "team=hr", "--strategy", "sentence")
    ids = {each.id for each in client.files.list()}
    assert "2 unchanged" in docs("add", "book").stdout
    assert "2 unchanged" in docs("add", "book", "--strategy", "sentence", "--attribute", "year=2020").stdout
    assert {each.id for each in client.files.list()} == ids

    write("book/a.md", "The fee is twelve euros.")
    monkeypatch.chdir("book")
    assert docs("add", "a.md").stdout.startswith("replaced book/a.md: 1 chunk\n")
    wanted = "--filter", "team=hr", "--filter", "year=2020"
    assert found(docs, "fee", *wanted) == [("book/a.md", "The fee is twelve euros.")]
    assert found(docs, "fee", "--filter", "team=it") == []
    assert uploads(client) == ["book/a.md", "book/b.md"]
    assert "2 unchanged" in docs("add", ".", "--strategy", "sentence").stdout
    assert "2 replaced" in docs("add", ".", "--strategy", "window").stdout


def test_a_namesake_is_kept_and_a_moved_file_is_known(docs):
    write("one/notes.md", "Apples are red.")
    write("two/notes.md", "Apples are green.")
    docs("add", "one/notes.md")
    assert "has this name too" in docs("add", "two/notes.md").stderr
    assert len(found(docs, "apples")) == 2
    assert "Give an id" in docs("remove", "notes.md").stderr
    os.rename("one", "three")
    assert "1 unchanged" in docs("add", "three/notes.md").stdout
    write("three/notes.md", "Pears are yellow.")
    assert "1 replaced" in docs("add", "three/notes.md").stdout
    assert found(docs, "apples") == [("notes.md", "Apples are green.")]


@pytest.mark.parametrize("sections", [{"limits": {"body": "64KB"}}])
def test_a_bad_file_fails_alone_and_its_old_revision_stays(docs, client):
    write("in/kept.txt", "The code is blue.")
    docs("add", "in")
    write("in/kept.txt", b"\x89PNG\r\n")
    write("in/broken.pdf", b"%PDF-1.7 and no more")
    write("in/empty.txt", b"")
    write("in/huge.txt", "word " * 4_000_000)
    write("in/sound.md", "All is well.")
    os.mkfifo("in/pipe.txt")

    result = docs("add", "in", "absent.txt")
    causes = dict(line.removeprefix("failed ").split(": ", 1) for line in result.stderr.splitlines())
    assert result.returncode == 1
    assert result.stdout.endswith("1 added, 0 replaced, 0 unchanged, 6 failed.\n")
    for name, cause in {
        "in/kept.txt": "an image",
        "in/broken.pdf": "PDF",
        "in/empty.txt": "empty",
        "in/huge.txt": "413",
        "in/pipe.txt": "not a regular file",
        "absent.txt": "No such file",
    }.items():
        assert cause in causes[name]
    assert found(docs, "code") == [("in/kept.txt", "The code is blue.")]
    assert uploads(client) == ["in/kept.txt", "in/sound.md"]


@pytest.mark.parametrize("meanwhile", ["The fee is two.", b"\x89PNG"])
def test_a_run_that_was_interrupted_is_finished_by_the_next(docs, client, monkeypatch, meanwhile):
    def interrupt(*_):
        raise KeyboardInterrupt

    write("fee.txt", "The fee is one.")
    docs("add", "fee.txt")
    write("fee.txt", meanwhile)
    with monkeypatch.context() as patch:
        patch.setattr(docs_add._Adding, "_has_ended", interrupt)
        assert docs("add", "fee.txt").returncode == 130
    write("fee.txt", "The fee is three.")
    assert "1 replaced" in docs("add", "fee.txt").stdout
    assert found(docs, "fee") == [("fee.txt", "The fee is three.")]
    assert uploads(client) == ["fee.txt"]


def test_an_upload_that_another_store_holds_is_spared(docs, client):
    write("a.txt", "Shared words.")
    docs("add", "a.txt")
    other = client.vector_stores.create(name="other", file_ids=[client.files.list().data[0].id])
    assert "another store keeps" in docs("remove", "a.txt").stdout
    assert found(docs, "shared") == []
    assert found(docs, "shared", "--store", other.id) == [("a.txt", "Shared words.")]


def test_more_files_than_a_page_and_odd_names(docs):
    for number in range(101):
        write(f"many/{number}.txt", "The same words.")
    write(b"many/" + "合同.txt".encode("gbk"), "Signed \x1b[2J today.")
    write('many/a "b"; 100%22.txt', "Quoted.")
    assert "103 added" in docs("add", "many").stdout
    assert "103 unchanged" in docs("add", "many").stdout
    assert found(docs, "quoted") == [('many/a "b"; 100%22.txt', "Quoted.")]
    shown = docs("search", "signed").stdout
    assert "many/合同.txt" in shown
    assert "\x1b" not in shown


@pytest.mark.parametrize("sections", [{"keys": [{"key": "a", "tenant": "a"}, {"key": "b", "tenant": "b"}]}])
def test_the_key_chooses_the_tenant(docs):
    write("a.txt", "Private words.")
    assert "401" in docs("add", "a.txt").stderr
    assert docs("add", "a.txt", "--key", "a").returncode == 0
    assert "no store default" in docs("search", "private", "--key", "b").stderr


def test_mistakes_are_named_and_make_no_store(docs, command, client, dead_url):
    write("a.txt", "Words.")
    for arguments, cause in {
        ("add", "absent"): "no document at absent",
        ("add", "a.txt", "--size", "5"): "--size",
        ("add", "a.txt", "--overlap", "5"): "--overlap needs --size",
        ("add", "a.txt", "--attribute", "team"): "KEY=VALUE",
        ("add", "a.txt", "--store", "vs_gone"): "no store vs_gone",
        ("search", "words", "--limit", "0"): "--limit",
    }.items():
        result = docs(*arguments)
        assert (result.returncode, cause in result.stderr) == (1, True)
    assert client.vector_stores.list().data == []
    assert "No gateway answers" in command("add", "a.txt", "--url", dead_url).stderr


def test_a_terminal_gets_a_progress_bar(gateway, home):
    write("a.txt", "Words.")
    ours, theirs = pty.openpty()
    subprocess.run([*COMMAND, "docs", "add", "a.txt", "--url", gateway.url], stderr=theirs, check=True)
    os.close(theirs)
    drawn = b""
    with open(ours, "rb", buffering=0) as terminal, suppress(OSError):
        while piece := terminal.read(4096):
            drawn += piece
    assert b"-] 0/1 files" in drawn
    assert b"#] 1/1 files" in drawn


@pytest.mark.parametrize("strategy", [kind for kind in KINDS if kind != "similarity"])
def test_chunks_shows_the_cuts_and_their_harm(command, strategy):
    chance = random.Random(1)
    sentences = (f"Mary Ann Evans met John Stuart Mill{' again' * chance.randrange(9)}." for _ in range(90))
    write("a.md", text := "# Meetings\n\n" + " ".join(sentences))
    arguments = "chunks", "a.md", "--strategy", strategy, "--size", "40", "--overlap", "0"
    report, shown = json.loads(command(*arguments, "--json").stdout), command(*arguments).stdout
    assert all(each["text"] == text[each["start"] : each["end"]] for each in report["chunks"])
    assert f"\n{len(report['chunks'])}. characters " in shown
    assert ("Whole sentences   100.0% of 90" in shown) == (strategy != "window")
    assert ("Names cut in two  0.0% of 180" in shown) == (strategy != "window")
    assert report["chunks"][1]["text"] in command(*arguments, "--full").stdout


@pytest.mark.parametrize(
    ("content", "arguments", "cause"),
    [(b"\x89PNG", (), "an image"), (" \n", (), "no text"), ("Words.", ("--size", "1"), "16 to 8192")],
)
def test_chunks_names_what_is_wrong(command, content, arguments, cause):
    write("a.txt", content)
    result = command("chunks", "a.txt", *arguments)
    assert (result.returncode, cause in result.stderr) == (1, True)
