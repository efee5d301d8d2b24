"""A private Dovecot on loopback. Any user name opens a mailbox of its own."""

import grp
import imaplib
import os
import pwd
import shutil
import socket
import subprocess
import tempfile
import time
from contextlib import ExitStack, contextmanager
from pathlib import Path
from uuid import uuid4

import pytest
import trustme
from imapclient import IMAPClient

PASSWORD = "pass/wörd+with@signs"

_CONFIG = """
base_dir = {root}/run
state_dir = {root}/state
log_path = {root}/log
protocols = imap
listen = 127.0.0.1
default_internal_user = {user}
default_internal_group = {group}
default_login_user = {user}
first_valid_uid = 1
first_valid_gid = 0
mail_location = maildir:{root}/mail/%u
mail_fsync = never
mailbox_idle_check_interval = 1s
ssl_cert = <{root}/server.pem
ssl_key = <{root}/server.pem
auth_mechanisms = plain {mechanism}
auth_failure_delay = 0
{extra}
{tokens}
passdb {{
  driver = static
  mechanisms = plain
  args = password={password}
}}
userdb {{
  driver = static
  args = uid={user} gid={group} home={root}/mail/%u
}}
service anvil {{
  chroot =
  unix_listener anvil-auth-penalty {{
    mode = 0
  }}
}}
service imap-login {{
  chroot =
  inet_listener imap {{
    port = {port}
  }}
  inet_listener imaps {{
    port = {tls_port}
  }}
}}
"""
_TOKENS = """
passdb {{
  driver = oauth2
  mechanisms = xoauth2
  args = {root}/oauth2.conf
}}
"""


def _free_ports():
    with socket.create_server(("127.0.0.1", 0)) as one, socket.create_server(("127.0.0.1", 0)) as two:
        return one.getsockname()[1], two.getsockname()[1]


class Dovecot:
    """With `token_info`, it asks that address whether an OAuth token is good."""

    def __init__(self, extra="", token_info=None):
        self._extra, self._token_info = extra, token_info
        self._program = shutil.which("dovecot", path=f"{os.environ.get('PATH', '')}:/usr/sbin")
        if self._program is None:
            give_up = pytest.fail if os.environ.get("CI") else pytest.skip
            give_up("Dovecot is not installed (Debian: apt-get install dovecot-imapd).")

    def __enter__(self):
        with ExitStack() as self._cleanup:
            self.root = Path(self._cleanup.enter_context(tempfile.TemporaryDirectory(dir="/tmp")))
            self._configure()
            self._cleanup.callback(self.stop)
            self.start()
            self._cleanup = self._cleanup.pop_all()
        return self

    def __exit__(self, *_):
        self._cleanup.close()

    def _configure(self):
        # Dovecot does not handle mail as root.
        user = pwd.getpwnam("nobody") if os.geteuid() == 0 else pwd.getpwuid(os.geteuid())
        self.root.chmod(0o755)
        (self.root / "mail").mkdir()
        os.chown(self.root / "mail", user.pw_uid, user.pw_gid)
        authority, self.ca = trustme.CA(), self.root / "ca.pem"
        authority.cert_pem.write_to_path(self.ca)
        authority.issue_cert("127.0.0.1", "localhost").private_key_and_cert_chain_pem.write_to_path(
            self.root / "server.pem"
        )
        (self.root / "oauth2.conf").write_text(f"tokeninfo_url = {self._token_info}\n")
        self.port, self.tls_port = _free_ports()
        config = _CONFIG.format(
            root=self.root,
            user=user.pw_name,
            group=grp.getgrgid(user.pw_gid).gr_name,
            password=PASSWORD,
            port=self.port,
            tls_port=self.tls_port,
            extra=self._extra,
            mechanism="xoauth2" if self._token_info else "",
            tokens=_TOKENS.format(root=self.root) if self._token_info else "",
        )
        (self.root / "dovecot.conf").write_text(config, encoding="utf-8")

    def start(self):
        command = [self._program, "-F", "-c", self.root / "dovecot.conf"]
        self._process = subprocess.Popen(command, start_new_session=True)
        deadline = time.monotonic() + 20
        while True:
            try:
                imaplib.IMAP4("127.0.0.1", self.port, timeout=10).shutdown()
                return
            except OSError:
                assert self._process.poll() is None and time.monotonic() < deadline, "Dovecot did not start."
                time.sleep(0.02)

    def stop(self):
        """With its children, which would otherwise keep their connections."""
        os.killpg(self._process.pid, 9)
        self._process.wait()
        (self.root / "run" / "master.pid").unlink(missing_ok=True)

    def mailbox(self):
        return Mailbox(self, f"{uuid4().hex}@example.com")


class Mailbox:
    def __init__(self, server, user):
        self.server, self.user = server, user

    def url(self, options="", password=PASSWORD):
        login = f"{self.user}:{password}" if password else self.user
        place = f"127.0.0.1:{self.server.tls_port}"
        return f"imaps://{login}@{place}?ca={self.server.ca}&inbox=support@example.com&{options}"

    @contextmanager
    def client(self):
        with IMAPClient("127.0.0.1", self.server.port, ssl=False, timeout=20) as client:
            client.plain_login(self.user, PASSWORD)
            yield client

    def add(self, *mails, folder="INBOX", arrived=None):
        with self.client() as client:
            for raw in mails:
                client.append(folder, raw, msg_time=arrived)
