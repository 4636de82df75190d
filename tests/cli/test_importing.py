import latchlog
from tests.importers.importing import jil


def test_a_crontab_is_read_from_a_pipe_in_this_machines_zone(cli):
    done = cli.run("import", "crontab", "-", input=b"MAILTO=\n@daily ./a.sh\n", env={"TZ": "Asia/Tokyo"})
    assert done.stdout.startswith(b"timezone: Asia/Tokyo\n")
    assert done.stderr == b"Imported 1 of 1 job in Asia/Tokyo: 0 left out, 0 notes\n"


def test_a_job_left_out_is_named_and_fails_the_command(cli):
    (cli.folder / "jobs.jil").write_text(jil("good; condition: n(good)", "bad; job_type: \x1b[2J"))
    done = cli.run("import", "jil", "jobs.jil", code=1)
    assert done.stderr.decode().splitlines() == [
        r"jobs.jil:8: left out: bad: job_type \x1b[2J is none of BOX, CMD, FW and FT",
        "Imported 1 of 2 jobs in UTC: 1 left out, 0 notes",
    ]
    (cli.folder / "latchlog.yaml").write_bytes(done.stdout)
    cli.run("validate")


def test_mistakes_print_no_definitions(cli):
    missing = cli.run("import", "jil", "nowhere.jil", code=1)
    assert (missing.stdout, b"nowhere.jil: can't be read" in missing.stderr) == (b"", True)
    assert b"no jobs in these files" in cli.run("import", "crontab", "-", code=1).stderr
    assert b"Europe/London" in cli.run("import", "crontab", "-", "--timezone", "London", code=2).stderr
    (cli.folder / "my.crontab").write_text("@daily ./a.sh\n")
    assert "no jobs in these files; my.crontab:1: this line comes before" in cli.error("import", "jil", "my.crontab")


async def test_teams_import_into_projects_of_their_own(cli):
    async with latchlog.open(
        cli.home, {"timezone": "Europe/London", "targets": {"email": "mailto://localhost"}}
    ) as engine:
        for team in "risk", "pay":
            crontab = f"MAILTO=ops\n0 0 29 2 * ./{team}.sh\n".encode()
            done = cli.run("import", "crontab", "-", "--project", team, "--timezone", "Asia/Tokyo", input=crontab)
            assert b"needs a target named email" in done.stderr
            (file := cli.folder / f"{team}.yaml").write_bytes(done.stdout)
            await engine.apply(file, project=team)
        schedules = (await engine.status()).schedules
    assert {name: f"{each.next:%d %H:%M}" for name, each in schedules.items()} == {
        "pay": "28 15:00",
        "risk": "28 15:00",
    }
