"""Several connections and processes use one SQLite file."""

import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

from warmgate.stores.data_folder import DataFolder
from warmgate.stores.versioned import open_database

SCHEMA = """
BEGIN;
CREATE TABLE notes (text TEXT);
INSERT INTO notes VALUES ('one; and only one');
PRAGMA user_version = 1;
COMMIT;
"""


def test_a_file_that_many_create_at_once_gets_its_schema_once(tmp_path):
    together = threading.Barrier(6)

    def notes_in(path):
        together.wait()
        with closing(open_database(path, 1, SCHEMA)) as database:
            return database.execute("SELECT * FROM notes, pragma_journal_mode").fetchall()

    with ThreadPoolExecutor(6) as threads:
        for turn in range(15):
            found = list(threads.map(notes_in, [tmp_path / f"{turn}.sqlite"] * 6))
            assert found == [[("one; and only one", "wal")]] * 6


def test_asking_for_a_file_again_keeps_the_locks_on_it(tmp_path):
    folder = DataFolder(tmp_path)
    path = folder.private_file("notes.sqlite")
    take_over = "import fcntl, sys; fcntl.lockf(open(sys.argv[1], 'r+b'), fcntl.LOCK_EX | fcntl.LOCK_NB)"
    with closing(open_database(path, 1, SCHEMA)):
        folder.private_file("notes.sqlite")
        other = subprocess.run([sys.executable, "-c", take_over, path], capture_output=True, check=False)
    assert b"BlockingIOError" in other.stderr
