"""A throwaway nginx on loopback."""

import shutil
import subprocess
from contextlib import contextmanager

import pytest

from tests.waiting import eventually

SETTINGS = """
daemon off;
master_process off;
pid nginx.pid;
events {{}}
http {{
    access_log off;
    client_body_temp_path .; proxy_temp_path .; fastcgi_temp_path .; uwsgi_temp_path .; scgi_temp_path .;
    server {{ {server} }}
}}
"""


@contextmanager
def running_nginx(folder, server):
    """`server` is the inside of its one `server` block. Paths there are relative to `folder`."""
    if (program := shutil.which("nginx") or shutil.which("/usr/sbin/nginx")) is None:
        pytest.skip("nginx is not installed; run .ci/packages")
    (folder / "nginx.conf").write_text(SETTINGS.format(server=server))
    with subprocess.Popen([program, "-p", folder, "-c", "nginx.conf", "-e", "stderr"]) as nginx:
        try:
            eventually(lambda: (folder / "nginx.pid").exists() or nginx.poll() is not None)
            assert nginx.poll() is None, "nginx did not start"
            yield
        finally:
            nginx.kill()
