import shutil
import socket
import subprocess
import sys

import httpx2

from tests.cli.running import Cli
from tests.examples.folders import EXAMPLES, LEFT_BY_A_RUN
from tests.replaying import assert_home_replays
from tests.server import Server
from tests.waiting import eventually

ORDER = {"customer": "Acme", "lines": [{"item": "Bolt", "price": "0.25", "quantity": 8}]}


def test_each_order_gets_one_invoice(tmp_path, monkeypatch):
    cli = Cli(shutil.copytree(EXAMPLES / "invoices", tmp_path / "example", ignore=LEFT_BY_A_RUN))
    monkeypatch.chdir(cli.folder)
    with Server(cli.home, "jobs:app") as server, socket.create_server(("127.0.0.1", 0)) as listener:
        command = [sys.executable, "-m", "uvicorn", "web:site", "--fd", str(listener.fileno())]
        site = subprocess.Popen(command, env=cli.env, pass_fds=[listener.fileno()])
        try:
            url = f"http://127.0.0.1:{listener.getsockname()[1]}"
            with httpx2.Client(base_url=url, trust_env=False, timeout=60) as web:
                first = web.post("/invoices", json=ORDER, headers={"Idempotency-Key": "order-1"})
                server.kill()
                server.start()
                again = web.post("/invoices", json=ORDER, headers={"Idempotency-Key": "order-1"})
                assert (first.status_code, first.json()) == (202, again.json())
                place = first.headers["Location"]
                eventually(lambda: web.get(place).json()["status"] not in ("StartAttempted", "Running"))
                answer = web.get(place).json()
                assert (answer["status"], answer["invoice"]["total"]) == ("FinishedOk", "2.00")

                wrong = web.post("/invoices", json=ORDER | {"lines": [{"item": "Nut", "price": "1", "quantity": 0}]})
                assert wrong.status_code == 422 and "quantity" in wrong.json()["error"]
                assert (web.post("/invoices", content="{").status_code, web.get("/invoices/1").status_code) == (
                    400,
                    404,
                )
        finally:
            site.terminate()
            site.wait()
    [invoice] = (cli.folder / "out").iterdir()
    assert invoice.read_text() == "Invoice for Acme\n8 x Bolt at 0.25\nTotal: 2.00\n"
    assert_home_replays(cli.home)
