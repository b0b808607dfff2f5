"""Installs the other gateways under .peers/, once."""

import json
import shutil
import subprocess
import sys
from pathlib import Path

ROOT = Path(__file__).resolve().parents[3]
PEERS = ROOT / ".peers"
LITELLM = "1.108.22"
PORTKEY = "1.15.2"


def install(name):
    folder = PEERS / name
    ready = folder / f".ready-{LITELLM}-{PORTKEY}"
    if name in _INSTALLERS and not ready.exists():
        print(f"installing {name} in {folder}", file=sys.stderr)
        folder.mkdir(parents=True, exist_ok=True)
        for command in _INSTALLERS[name](folder):
            subprocess.run(command, cwd=folder, check=True, stdout=sys.stderr)
        ready.touch()


def nginx():
    return shutil.which("nginx") or PEERS / "nginx/usr/sbin/nginx"


def _litellm(folder):
    yield [sys.executable, "-m", "venv", folder]
    pip = [folder / "bin/pip", "install", "-q", "--disable-pip-version-check"]
    yield [*pip, f"litellm[proxy]=={LITELLM}"]


def _portkey(folder):
    package = {
        "dependencies": {"@portkey-ai/gateway": PORTKEY},
        "overrides": {"@hono/node-server": "1.13.5"},  # with a later one, every stream is a 500
    }
    (folder / "package.json").write_text(json.dumps(package))
    yield ["npm", "install", "--ignore-scripts", "--no-audit", "--no-fund", "--no-update-notifier"]


def _nginx(folder):
    """Debian's build, unpacked rather than installed."""
    if not shutil.which("nginx"):
        yield ["apt-get", "download", "-q", "nginx"]
        yield ["dpkg", "-x", max(folder.glob("nginx_*.deb")), folder]


_INSTALLERS = {"litellm": _litellm, "portkey": _portkey, "nginx": _nginx}
