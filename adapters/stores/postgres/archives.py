"""Old commits in PostgreSQL, packed into compressed blocks. They stay in the database, where every node finds them."""

from anyio import to_thread

from latchlog.adapters.stores.archives import unpacked
from latchlog.adapters.stores.postgres.connections import Link
from latchlog.engine.model.commits import Commit, Head
from latchlog.engine.model.errors import Unavailable

# The first archive makes these, so a log that is never archived keeps its tables as they were.
_TABLE = """
CREATE TABLE archived (last bigint PRIMARY KEY, first bigint NOT NULL, hash text NOT NULL, packed bytea NOT NULL);
ALTER TABLE archived ALTER packed SET STORAGE EXTERNAL;
CREATE TRIGGER archived_never_changes BEFORE UPDATE OR DELETE OR TRUNCATE ON archived
    FOR EACH STATEMENT EXECUTE FUNCTION refuse_change();

CREATE FUNCTION refuse_unless_archived() RETURNS trigger LANGUAGE plpgsql SET search_path FROM CURRENT AS $$ BEGIN
    IF (SELECT max(last) FROM deleted) > (SELECT coalesce(max(last), 0) FROM archived) THEN
        RAISE EXCEPTION 'the log is append-only';
    END IF;
    RETURN NULL;
END $$;
CREATE TRIGGER commits_never_go AFTER DELETE ON commits REFERENCING OLD TABLE AS deleted
    FOR EACH STATEMENT EXECUTE FUNCTION refuse_unless_archived();
CREATE OR REPLACE TRIGGER commits_never_change BEFORE UPDATE OR TRUNCATE ON commits
    FOR EACH STATEMENT EXECUTE FUNCTION refuse_change();
"""
_HAS_TABLE = "SELECT WHERE to_regclass('archived') IS NOT NULL"
_END = "SELECT last, hash FROM archived ORDER BY last DESC LIMIT 1"
_BLOCK = "SELECT first, last, packed FROM archived WHERE last > $1 ORDER BY last LIMIT 1"


async def archived_until(link: Link) -> Head:
    rows = await link.fetch(_HAS_TABLE) and await link.fetch(_END)
    return Head(*rows[0]) if rows else Head()


async def block_after(link: Link, position: int) -> list[Commit]:
    """The commits of the first block that goes beyond the position, if there is one."""
    if not (rows := await link.fetch(_HAS_TABLE) and await link.fetch(_BLOCK, position)):
        return []
    first, last, packed = rows[0]
    place = f"the archived block of positions {first} to {last}"
    return await to_thread.run_sync(lambda: unpacked(packed, first=first, last=last, place=place))


async def replace_with_block(link: Link, commits: list[Commit], packed: bytes) -> None:
    """Swaps the oldest commits for their block, in one transaction."""
    first, last = commits[0].first, commits[-1].last
    async with link.use() as connection, connection.transaction():
        if not await connection.fetch(_HAS_TABLE):
            # Appends queue behind this change, so it must not wait long for somebody's open transaction.
            await connection.execute(f"SET LOCAL lock_timeout = '1s'; {_TABLE}")
        await connection.execute("INSERT INTO archived VALUES ($1, $2, $3, $4)", last, first, commits[-1].hash, packed)
        deleted = await connection.execute("DELETE FROM commits WHERE last BETWEEN $1 AND $2", first, last)
        if deleted != f"DELETE {len(commits)}":
            raise Unavailable("another node is archiving the same commits; try again")
