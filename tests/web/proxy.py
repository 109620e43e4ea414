"""A real nginx, configured by deploy/nginx.conf."""

import socket
import subprocess
from contextlib import contextmanager

from tests.cluster import ROOT, Process, eventually, free_port
from tests.programs import program

NAME = "cooccur.test"


@contextmanager
def tls_proxy(site, directory, without=""):
    """Gives its URL."""
    port, files = free_port(), ["-keyout", directory / "tls.key", "-out", directory / "tls.crt"]
    certify = [program("openssl"), "req", "-x509", "-newkey", "rsa:2048", "-nodes", "-subj", f"/CN={NAME}", *files]
    subprocess.run(certify, check=True, capture_output=True)
    server = (ROOT / "deploy/nginx.conf").read_text()
    for theirs, ours in {
        "listen 443": f"listen 127.0.0.1:{port}",
        "cooccur.example.com": NAME,
        "/etc/cooccur": str(directory),
        "http://127.0.0.1:6066": site.url,
        without: "",
    }.items():
        assert theirs in server
        server = server.replace(theirs, ours)
    scratch = "".join(f"{kind}_temp_path {directory};" for kind in ("client_body", "proxy", "fastcgi", "uwsgi", "scgi"))
    config = directory / "nginx.conf"
    config.write_text(f"daemon off; master_process off; pid {directory}/pid; events {{}} http {{ {scratch}\n{server}}}")
    nginx = Process([program("nginx"), "-e", "stderr", "-c", config], directory / "nginx.log").start()
    try:
        eventually(lambda: socket.create_connection(("127.0.0.1", port)).close() is None, 20, lambda: nginx.log)
        yield f"https://{NAME}:{port}"
    finally:
        nginx.stop()
