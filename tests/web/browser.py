"""The machine's Chromium, able to reach nothing but loopback."""

import os
import shutil
from contextlib import contextmanager

import pytest
from axe_playwright_python.sync_playwright import Axe
from playwright.sync_api import expect, sync_playwright

PASSWORD = "a long enough password"
DESKTOP = {"width": 1440, "height": 900}
PHONE = {"width": 390, "height": 800}

_OFFLINE = [
    "--disable-background-networking",
    "--disable-component-update",
    "--no-proxy-server",
    "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
]
# Each new context would load the address bar's pop-ups, for half a second. Chromium heeds only the last
# list that it is given, so Playwright's own follows them.
_DISABLED = (
    "--disable-features=WebUIOmniboxPopup,WebUIOmniboxAimPopup,"
    "AimEnabled,AvoidCorsURLLoaderRestartOnRedirect,AvoidUnnecessaryBeforeUnloadCheckSync,"
    "DestroyProfileOnBrowserClose,HttpsFirstBalancedModeAutoEnable,HttpsUpgrades,LensOverlay,MediaRouter,"
    "NetworkTimeServiceQuerying,OptimizationHints,PaintHolding,PreconnectToSearch,"
    "SuppressFullscreenFromUnfocusedView,TcpPortRandomizationWin,ThirdPartyStoragePartitioning"
)


@contextmanager
def chromium():
    """While it is open, this thread has a running event loop, so no async test may run."""
    path = next(filter(None, map(shutil.which, ("chromium", "chromium-browser", "google-chrome"))), None)
    if path is None:
        (pytest.fail if os.environ.get("CI") else pytest.skip)("Chromium is not on PATH.")
    expect.set_options(timeout=20_000)
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=path, args=[*_OFFLINE, _DISABLED])
        yield browser
        browser.close()


def sign_in(context, api):
    """Gives the owner a password, and signs the browser in with it."""
    api.ok("POST", "/password", {"password": PASSWORD, "currentPassword": PASSWORD})
    csrf = form_token(context.request.get("/signin").text())
    form = {"email": api.ok("GET", "/api/me")["email"], "password": PASSWORD, "csrf": csrf}
    assert context.request.post("/signin", form=form, max_redirects=0).status == 303


def form_token(html):
    return html.partition('name="csrf" value="')[2].partition('"')[0]


def serious_violations(page, rules=None):
    """Mail's own HTML is left out: no script can run in its frame, axe included."""
    options = {"resultTypes": ["violations"], "iframes": 0, **({"runOnly": rules} if rules else {})}
    found = Axe().run(page, options=options).response["violations"]
    return [
        (each["id"], [(node["target"], node["failureSummary"]) for node in each["nodes"]])
        for each in found
        if each["impact"] in ("serious", "critical")
    ]
