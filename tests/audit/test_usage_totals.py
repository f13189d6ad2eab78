"""Daily totals, from a running gateway and from its file."""

import asyncio
import csv
import io
import json
import sqlite3
from contextlib import closing

import pytest

from tests.support.calling import ADMIN, bearer
from tests.support.samples import ask
from warmgate.cli.main import main
from warmgate.cli.usage import spreadsheet_cell
from warmgate.core.clock import Clock
from warmgate.core.errors import SetupError
from warmgate.core.records import Record
from warmgate.stores.usage import UsageError
from warmgate.stores.usage_store import LocalUsage
from warmgate.telemetry.usage_ledger import UsageLedger
from warmgate.telemetry.usage_report import UsageQuery

A, B = bearer("secret-of-a"), bearer("secret-of-b")


@pytest.fixture
def used(priced, start):
    gateway = start()
    for headers in (A, A, A, A, A, B, bearer("unknown")):
        gateway.post(ask(), headers=headers)
    gateway.post(ask(model="made-up"), headers=B)
    gateway.advance(86400)
    gateway.post(ask(), headers=A)
    return gateway


@pytest.fixture
def usage(home, settings, capsys):
    def command(*arguments):
        code = main(["usage", "--data-dir", str(settings["data_dir"]), *arguments])
        printed = capsys.readouterr()
        return printed.err if code else printed.out

    return command


def picked(report, *names):
    return [tuple(row[name] for name in names) for row in report["rows"]]


def test_totals_by_day_tenant_and_model(used):
    report = used.get("/admin/usage", ADMIN).json
    assert picked(report, "day", "tenant", "model", "requests", "hits", "failed", "cost", "saved_cost") == [
        ("2027-01-15", "a", "m", 5, 4, 0, 0.002, 0.008),
        ("2027-01-15", "团队", "(unknown)", 1, 0, 1, 0, 0),
        ("2027-01-15", "团队", "m", 1, 0, 0, 0.002, 0),
        ("2027-01-16", "a", "m", 1, 0, 0, 0.002, 0),
    ]
    assert report["total"].items() >= {"input_tokens": 300, "output_tokens": 150, "saved_tokens": 600}.items()
    narrowed = used.get("/admin/usage?by=tenant&until=2027-01-15&model=m*", ADMIN).json
    assert picked(narrowed, "tenant", "requests") == [("a", 5), ("团队", 1)]


def test_only_the_admin_sees_them_and_a_bad_question_is_refused(used):
    assert [used.get("/admin/usage", headers).status for headers in (None, A)] == [401, 401]
    for query in ("by=colour", "by=", "since=monday", "since=2027-02-01&until=2027-01-01", "other=1"):
        assert used.get(f"/admin/usage?{query}", ADMIN).status == 400


def test_they_outlast_the_gateway_and_go_on_after_a_restart(used, usage, start):
    live = json.loads(usage("--json", "--admin-key", "admin-secret", "--tenant", "团*"))
    used.stop()
    assert json.loads(usage("--json", "--tenant", "团*"))["rows"] == live["rows"] != []
    again = start()
    again.post(ask("new"), headers=B)
    again.stop()
    total = usage("--by", "tenant").splitlines()[-1]
    assert total.split() == ["total", "9", "4", "1", "400", "200", "$0.0080", "600", "$0.0080"]


def test_a_model_with_no_price_is_marked_and_its_name_is_no_formula(priced, start, usage):
    gateway = start(models={"*": {"targets": [{"upstream": "main"}]}})
    gateway.post(ask(model='=SUM(1,"2")'), headers=B)
    gateway.stop()
    (row,) = csv.DictReader(io.StringIO(usage("--csv").removeprefix("\ufeff")))
    assert (row["tenant"], row["model"], row["unpriced"]) == ("团队", '\'=SUM(1,"2")', "1")
    assert "$0.0000+" in usage()


@pytest.mark.parametrize(
    ("value", "cell"),
    [
        ("\t+1", "'+1"),
        ("@a", "'@a"),
        ("a;-1", "a;'-1"),
        ("a\r\n=1", "a =1"),
        (1e-7, "0.0000001"),
        (100, "100"),
        (0, "0"),
    ],
)
def test_cells(value, cell):
    assert spreadsheet_cell(value) == cell


def test_they_can_be_turned_off(start, usage):
    gateway = start(audit={"usage": False})
    gateway.post(ask())
    gateway.stop()
    assert "No usage is on record" in usage()


def test_a_newer_file_is_refused(start, settings, usage):
    settings["data_dir"].mkdir()
    with closing(sqlite3.connect(settings["data_dir"] / "usage.sqlite")) as database:
        database.execute("PRAGMA user_version = 2")
    with pytest.raises(SetupError, match="format 2"):
        start()
    assert "format 2" in usage()


def test_sums_that_the_disk_refuses_are_stored_later(tmp_path):
    file = tmp_path / "not yet" / "usage.sqlite"
    fields = {"tenant": "a", "api": "chat", "model": "m", "entry": "m", "status": 200, "outcome": "hit"}
    record = Record(request_id="", arrived=1e9, seconds=0, saved_tokens=7, count=3, **fields)

    async def fail_then_report():
        ledger = UsageLedger(LocalUsage(lambda: file), 400, Clock(wall=lambda: 1e9))
        ledger.observe([record])
        with pytest.raises(UsageError):
            await ledger.report(UsageQuery())
        file.parent.mkdir()
        ledger.observe([record])
        report = await ledger.report(UsageQuery())
        await ledger.close()
        return report

    assert picked(asyncio.run(fail_then_report()), "requests", "saved_tokens") == [(6, 42)]
