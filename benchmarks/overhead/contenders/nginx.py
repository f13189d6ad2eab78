"""nginx as a plain reverse proxy: the floor for forwarding."""

import shutil
import subprocess
from string import Template

from ..errors import UnavailableError
from ..processes import Command
from .base import Contender, Site

_CONFIGURATION = Template("""
daemon off;
worker_processes 1;
pid nginx.pid;
error_log stderr warn;
events { worker_connections 8192; }
http {
    access_log off;
    keepalive_requests 100000000;

    # Bodies stay in memory. The temporary paths only keep nginx out of the system's folders.
    client_max_body_size 32m;
    client_body_buffer_size 1m;
    proxy_max_temp_file_size 0;
    client_body_temp_path spool;
    proxy_temp_path spool;
    fastcgi_temp_path spool;
    scgi_temp_path spool;
    uwsgi_temp_path spool;

    upstream provider {
        server 127.0.0.1:$upstream_port;
        keepalive 256;
        keepalive_requests 100000000;
    }
    server {
        listen 127.0.0.1:$port;
        location / {
            # Whole replies are buffered. A stream turns that off with X-Accel-Buffering.
            proxy_pass http://provider;
            proxy_http_version 1.1;
            proxy_set_header Connection "";
        }
    }
}
""")


class Nginx(Contender):
    name = "nginx"
    ready_path = "/health"

    def command(self, site: Site) -> Command:
        text = _CONFIGURATION.substitute(port=site.port, upstream_port=site.upstream_ports[0])
        return Command([_program(), "-p", site.folder, "-e", "stderr", "-c", site.write("nginx.conf", text)])

    def version(self) -> str:
        banner = subprocess.run([_program(), "-v"], capture_output=True, text=True, check=True).stderr
        return banner.strip().partition("/")[2]


def _program() -> str:
    program = shutil.which("nginx") or shutil.which("nginx", path="/usr/sbin")
    if program is None:
        raise UnavailableError("is not installed")
    return program
