"""The tables of documents, and the way to them. They are made when documents are first used."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

import msgspec

from warmgate.core.errors import SetupError
from warmgate.stores.documents.storage import StorageError
from warmgate.stores.postgres.database import Connection, Database
from warmgate.stores.postgres.errors import PostgresError

# Whatever holds a user's text is bytea, since PostgreSQL's text cannot hold every string.
_FORMAT_1 = """
DO $$ BEGIN
    CREATE EXTENSION IF NOT EXISTS vector SCHEMA public;
    IF (SELECT string_to_array(extversion, '.')::int[] < '{0,8}' FROM pg_extension WHERE extname = 'vector')
    THEN RAISE 'it is older'; END IF;
    PERFORM '[1]'::halfvec;
EXCEPTION WHEN OTHERS THEN
    RAISE 'Documents need pgvector 0.8 or later. Install it, and run CREATE EXTENSION vector: %', SQLERRM;
END $$;

CREATE TABLE document_tenants (tenant bytea PRIMARY KEY, revision bigint NOT NULL);
CREATE TABLE document_changes (
    tenant bytea, revision bigint, previous bigint NOT NULL, keys bytea NOT NULL,
    made_at timestamptz NOT NULL DEFAULT clock_timestamp(), PRIMARY KEY (tenant, revision));
CREATE TABLE document_records (tenant bytea, key text, value bytea NOT NULL, PRIMARY KEY (tenant, key));
CREATE UNLOGGED TABLE document_claims (job text PRIMARY KEY, node text NOT NULL, until timestamptz NOT NULL);
CREATE TABLE document_moves (mark bytea PRIMARY KEY);

CREATE TABLE document_contents (content text PRIMARY KEY, tenant bytea NOT NULL);
CREATE TABLE document_parts (
    content text REFERENCES document_contents ON DELETE CASCADE, part text, piece integer,
    data bytea NOT NULL, PRIMARY KEY (content, part, piece));
ALTER TABLE document_parts ALTER data SET STORAGE EXTERNAL;
CREATE TABLE document_vectors (
    content text REFERENCES document_contents ON DELETE CASCADE, part text, space text, key bytea,
    tenant bytea NOT NULL, dimensions integer NOT NULL, vector bytea NOT NULL, point halfvec,
    PRIMARY KEY (content, part, space, key));
CREATE INDEX document_vectors_by_key ON document_vectors (key);

CREATE TABLE document_indexes (
    id bigint PRIMARY KEY,
    content text NOT NULL REFERENCES document_contents ON DELETE CASCADE, part text NOT NULL,
    summary bytea NOT NULL, UNIQUE (content, part));
CREATE TABLE document_chunks (
    index bigint REFERENCES document_indexes ON DELETE CASCADE, chunk integer, key bytea NOT NULL,
    passage bytea NOT NULL, PRIMARY KEY (index, chunk));
CREATE INDEX document_chunks_by_key ON document_chunks (key, index);
CREATE TABLE document_postings (
    index bigint NOT NULL REFERENCES document_indexes ON DELETE CASCADE,
    terms bigint[] NOT NULL, starts integer[] NOT NULL, postings bytea NOT NULL);
ALTER TABLE document_postings ALTER terms SET STORAGE PLAIN, ALTER starts SET STORAGE PLAIN,
    ALTER postings SET STORAGE EXTERNAL;
CREATE INDEX document_postings_by_index ON document_postings (index);
CREATE INDEX document_postings_by_term ON document_postings USING gin (terms) WITH (fastupdate = off);
"""
_STEPS = (_FORMAT_1,)
_SECONDS = 30.0


class Tables:
    """Its methods raise StorageError."""

    def __init__(self, database: Database) -> None:
        self._database = database
        self._is_ready = False
        self._preparing = asyncio.Lock()

    async def exist(self) -> bool:
        if self._is_ready:
            return True
        try:
            async with self._database.connection() as connection:
                name = f'"{self._database.schema}".document_tenants'
                return bool(await connection.fetchval("SELECT to_regclass($1) IS NOT NULL", name))
        except PostgresError as error:
            raise StorageError(str(error)) from None

    @asynccontextmanager
    async def connection(self, seconds: float = _SECONDS) -> AsyncIterator[Connection]:
        async with self._prepared(), self._database.connection(seconds) as connection:
            yield connection

    @asynccontextmanager
    async def transaction(self, seconds: float = _SECONDS) -> AsyncIterator[Connection]:
        async with self._prepared(), self._database.transaction(seconds) as connection:
            yield connection

    @asynccontextmanager
    async def snapshot(self) -> AsyncIterator[Connection]:
        """All that is read in it is of one moment."""
        async with self.transaction() as connection:
            await connection.execute("SET TRANSACTION ISOLATION LEVEL REPEATABLE READ, READ ONLY")
            yield connection

    @asynccontextmanager
    async def _prepared(self) -> AsyncIterator[None]:
        try:
            if not self._is_ready:
                await self._prepare()
            yield
        except (PostgresError, SetupError, msgspec.DecodeError) as error:
            raise StorageError(str(error).rstrip(".")) from None

    async def _prepare(self) -> None:
        async with self._preparing:
            if not self._is_ready:
                await self._database.migrate("documents", _STEPS)
                self._is_ready = True


def tenant_key(tenant: str) -> bytes:
    return tenant.encode(errors="surrogatepass")


def tenant_name(key: bytes) -> str:
    return key.decode(errors="surrogatepass")
