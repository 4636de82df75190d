import latchlog


async def do_nothing():
    pass


async def test_a_quick_coroutine_starts_and_ends_in_one_commit(tmp_path):
    definitions = {"jobs": {"Quick": {"python": f"{__name__}:do_nothing", "inline": True}}}
    async with latchlog.open(tmp_path, definitions) as engine:
        for _ in range(2):  # The first call imports the function, in a thread.
            await engine.wait(await engine.submit("Quick"))
        commits = await engine._node.log.read(0)
    ending = [commit.data for commit in commits if b'"task.ended"' in commit.data]
    assert b'"task.started"' in ending[1]
