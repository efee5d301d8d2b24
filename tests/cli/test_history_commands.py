import json
import mailbox

from tests.support.mails import CUSTOMER, compose
from tests.support.product import wait_for

OLD = "support@shop.example"


def threads(desk):
    items = desk.api.ok("GET", f"{desk.path}/emails")["items"]
    return [(each["subject"], each["inboundCount"], each["replyCount"]) for each in items]


def test_a_mailbox_goes_in_beside_a_running_server_and_comes_out_again(product, tmp_path):
    desk, copy = product.desk("mcp"), product.desk("mcp")
    maildir, saved, out = mailbox.Maildir(tmp_path / "Maildir"), tmp_path / "saved", tmp_path / "out.mbox"
    maildir.add(compose(OLD, subject="Lamp", Message_ID="<q@example.com>", Date="1 Mar 2024 10:00 +0000"))
    maildir.add_folder("Sent").add(compose(CUSTOMER, OLD, In_Reply_To="<q@example.com>"))
    maildir.get_folder("Sent").add(compose(CUSTOMER, OLD))
    maildir.add_folder("Junk").add(compose(OLD, subject="Pills"))
    saved.mkdir()
    (saved / "one.EML").write_bytes(compose(OLD, subject="Chair", Date="2 Mar 2024 10:00 +0000"))
    (saved / "photo.png").write_bytes(b"\x89PNG")

    own = "Support <Support@Shop.example>"
    done = product.cli("import", tmp_path / "Maildir", saved, "--inbox", desk.address, "--own", own)

    assert done.stdout.splitlines()[:4] == [
        "Imported 2 mails and 1 of your answers.",
        "Sent mails that answer no mail in this inbox, left out: 1",
        "Spam and trash, left out unless you name their folder itself: 1",
        "Not imported: 1",
    ], done.stderr
    assert (done.returncode, "photo.png" in done.stdout) == (1, True)
    assert wait_for(lambda: desk.mails(q="chair"))[0]["reason"] == "imported"

    written = product.cli("export", out, "--inbox", desk.address, "--json")
    assert json.loads(written.stdout) == {"mails": 2, "replies": 1}
    assert out.stat().st_mode & 0o777 == 0o600
    assert "exists" in product.cli("export", out, "--inbox", copy.address).stderr
    again = product.cli("import", out, "--inbox", copy.address, "--json")
    assert (again.returncode, json.loads(again.stdout)["replies"]) == (0, 1)
    assert threads(copy) == threads(desk) == [("Chair", 1, 0), ("Lamp", 1, 1)]
    assert (
        "Imported 1 mail" in product.cli("import", tmp_path / "Maildir/.Junk", "--inbox", copy.address).stdout
    )
