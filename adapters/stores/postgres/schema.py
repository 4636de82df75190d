"""The tables of a log in PostgreSQL, which has a schema to itself."""

from latchlog.adapters.stores.postgres.connections import Address, Link
from latchlog.engine.model.entries import FORMAT_VERSION
from latchlog.engine.model.errors import LatchlogError

# Entries are bytes, so that no database encoding can change what was hashed.
_TABLES = rf"""
CREATE TABLE head (
    one boolean PRIMARY KEY DEFAULT true CHECK (one),
    format integer NOT NULL, epoch integer NOT NULL, position bigint NOT NULL, leader text
) WITH (fillfactor = 10);
INSERT INTO head (format, epoch, position) VALUES ({FORMAT_VERSION}, 0, 0);

CREATE TABLE commits (last bigint PRIMARY KEY, first bigint NOT NULL, hash text NOT NULL, entries bytea NOT NULL);
DO $$ BEGIN
    ALTER TABLE commits ALTER entries SET COMPRESSION lz4;
EXCEPTION WHEN feature_not_supported THEN
    ALTER TABLE commits ALTER entries SET STORAGE EXTERNAL;
END $$;
CREATE FUNCTION refuse_change() RETURNS trigger LANGUAGE plpgsql
    AS $$ BEGIN RAISE EXCEPTION 'the log is append-only'; END $$;
CREATE TRIGGER commits_never_change BEFORE UPDATE OR DELETE OR TRUNCATE ON commits
    FOR EACH STATEMENT EXECUTE FUNCTION refuse_change();

-- PostgreSQL cannot take a field from JSON that holds an escaped NUL anywhere.
CREATE VIEW entries AS
    SELECT commits.first + line.number - 1 AS position,
        (fields ->> 'time')::timestamptz AS time,
        fields ->> 'type' AS type,
        fields ->> 'actor' AS actor,
        (fields ->> 'cause')::bigint AS cause,
        line.entry
    FROM commits,
        string_to_table(rtrim(convert_from(commits.entries, 'UTF8'), chr(10)), chr(10))
            WITH ORDINALITY AS line (entry, number),
        CAST(replace(line.entry, E'\\u0000', E'\\u0020') AS json) AS fields;

CREATE TABLE nodes (
    id text PRIMARY KEY, machine text NOT NULL, url text, seen timestamptz NOT NULL, patience interval NOT NULL
);
CREATE TABLE shared (space text, key text, value bytea NOT NULL, PRIMARY KEY (space, key));
"""
_TABLES_IN = "SELECT relname FROM pg_class JOIN pg_namespace n ON n.oid = relnamespace WHERE nspname = $1"


async def create_if_absent(address: Address, link: Link) -> None:
    async with link.use() as connection, connection.transaction():
        # Nodes may start together.
        await connection.execute("SELECT pg_advisory_xact_lock(hashtext('latchlog ' || $1))", address.schema)
        if not await connection.fetch(_TABLES_IN, address.schema):
            # `IF NOT EXISTS` would need the right to create schemas even when there is one.
            if not await connection.fetch("SELECT FROM pg_namespace WHERE nspname = $1", address.schema):
                await connection.execute(f'CREATE SCHEMA "{address.schema}"')
            if await connection.fetchval("SELECT current_schema()") != address.schema:
                raise LatchlogError(f"the schema of {address} is out of reach; grant it to this role, or let it own it")
            await connection.execute(_TABLES)


async def check_format(address: Address, link: Link) -> None:
    tables = {name for (name,) in await link.fetch(_TABLES_IN, address.schema)}
    if not tables:
        raise LatchlogError(f"there is no log at {address}; start one with `latchlog serve --store`")
    if not tables >= {"head", "commits"}:
        raise LatchlogError(f"{address} is not a Latchlog log; name an empty schema with ?schema=NAME")
    ((version,),) = await link.fetch("SELECT format FROM head")
    if version > FORMAT_VERSION:
        raise LatchlogError(f"{address} has format {version}, which needs a newer Latchlog")
