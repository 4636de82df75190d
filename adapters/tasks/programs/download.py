"""The program that runs a download. The keeper removes the partial file, however this ends.

No message quotes the URL: a secret in it may have been re-encoded, and would then escape masking.
"""

import os
import shutil
import signal
from contextlib import closing, suppress
from http import HTTPStatus
from pathlib import Path

import httpx2

from latchlog.adapters.system.durable_files import sync_folder
from latchlog.adapters.system.proxies import UNUSABLE_PROXY
from latchlog.adapters.tasks.programs.task_program import TaskProgram
from latchlog.engine.model.errors import LatchlogError

_MOST_REDIRECTS = 20


def _open(client: httpx2.Client, url: str) -> httpx2.Response:
    """Requests the URL and follows its redirects. The client would read each one's body into memory, however large."""
    request = client.build_request("GET", url)
    for _ in range(_MOST_REDIRECTS + 1):
        if request.url.scheme not in ("http", "https"):
            raise LatchlogError("only http and https URLs can be downloaded")
        response = client.send(request, stream=True)
        if response.next_request is None:
            return response
        response.close()
        if (request.url.scheme, response.next_request.url.scheme) == ("https", "http"):
            raise LatchlogError("the server redirected from https to http")
        request = response.next_request
    raise LatchlogError(f"the server redirected more than {_MOST_REDIRECTS} times")


def _client() -> httpx2.Client:
    try:
        return httpx2.Client(timeout=None, headers={"Accept-Encoding": "identity"})
    except (ValueError, httpx2.InvalidURL):
        raise LatchlogError(UNUSABLE_PROXY) from None


def _fetch(url: str, partial_file: Path, destination: Path, max_bytes: int) -> None:
    too_large = LatchlogError(f"the download is larger than its max_size of {max_bytes} bytes")
    with _client() as client, closing(_open(client, url)) as response:
        if (status := response.status_code) not in (HTTPStatus.OK, HTTPStatus.NON_AUTHORITATIVE_INFORMATION):
            raise LatchlogError(f"the server answered {status} {httpx2.codes.get_reason_phrase(status)}".strip())
        if (length := response.headers.get("Content-Length", "")).isdecimal() and int(length) > max_bytes:
            raise too_large
        partial_file.parent.mkdir(parents=True, exist_ok=True)
        with partial_file.open("xb") as file:
            with suppress(FileNotFoundError):
                shutil.copymode(destination, partial_file)
            for chunk in response.iter_bytes():
                if file.tell() + len(chunk) > max_bytes:
                    raise too_large
                file.write(chunk)
            file.flush()
            os.fsync(file)


def _download(url: str, partial_file: Path, destination: Path, max_bytes: int, timeout_s: float) -> None:
    def time_is_up(*_: object) -> None:
        raise LatchlogError(f"the download took longer than its timeout of {timeout_s:g}s")

    signal.signal(signal.SIGALRM, time_is_up)
    signal.setitimer(signal.ITIMER_REAL, min(max(timeout_s, 1e-6), 1e8), 1)
    try:
        _fetch(url, partial_file, destination, max_bytes)
    finally:
        signal.setitimer(signal.ITIMER_REAL, 0)
    # From here a kill is too late: the outcome must say that the file was replaced.
    signal.signal(signal.SIGTERM, signal.SIG_IGN)
    partial_file.replace(destination)
    with suppress(OSError):
        sync_folder(destination.parent)


def main() -> None:
    program = TaskProgram()
    destination, partial_file, max_bytes, timeout_s = program.arguments
    url = os.environ["LATCHLOG_DOWNLOAD_URL"]
    try:
        _download(url, Path(partial_file), Path(destination), int(max_bytes), float(timeout_s))
    except LatchlogError as error:
        program.exit(1, str(error))
    except (httpx2.InvalidURL, httpx2.UnsupportedProtocol, httpx2.LocalProtocolError, UnicodeError):
        program.exit(1, "the URL is not valid")
    except httpx2.ConnectError as error:
        program.exit(1, f"cannot connect to the server: {error}")
    except httpx2.HTTPError as error:
        program.exit(1, f"the download was cut off or garbled: {error}")
    except OSError as error:
        program.exit(1, f"cannot write {destination}: {error.strerror}")


if __name__ == "__main__":
    main()
