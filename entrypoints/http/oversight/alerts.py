from attrs import field, frozen

from mailward.domain.addresses.spelling import MAX_ADDRESS_LENGTH
from mailward.domain.alerts.recipients import Frequency
from mailward.domain.shared.edits import Edit
from mailward.domain.shared.wire import spec
from mailward.domain.usecases.accounts import sign_in
from mailward.domain.usecases.alerts import choices
from mailward.domain.usecases.alerts.telling import Alerts
from mailward.domain.usecases.shared.core import Core
from mailward.domain.usecases.shared.paging import Page
from mailward.entrypoints.http.access import AccountOwner, Admin, Operator, Reviewer
from mailward.entrypoints.http.routing import Routes
from mailward.entrypoints.views.alerts import AlertStatus, alert_status
from mailward.entrypoints.views.projection import whole
from mailward.ports.passwords import Passwords

route = Routes("alerts")


@frozen
class AlertChoice(Edit):
    frequency: Frequency | None = None


@frozen
class OwnAddress:
    email: str


@frozen
class AddressChange(Edit):
    email: str | None = field(default=None, metadata=spec(most=MAX_ADDRESS_LENGTH))
    current_password: str = field(default="", repr=False, metadata=spec("Needed once the owner has one."))


@route("GET", "/api/me/alerts")
async def get_alerts(alerts: Alerts, caller: Reviewer) -> AlertStatus:
    """How often the caller gets alerts, and whether they get through."""
    return alert_status(await choices.of_person(alerts, caller))


@route("PATCH", "/api/me/alerts")
async def choose_alerts(core: Core, alerts: Alerts, caller: Reviewer, body: AlertChoice) -> AlertStatus:
    """Choose how often to get alerts. One that has failed is tried again."""
    await choices.choose(core, caller, body.frequency, body.seen)
    return alert_status(await choices.of_person(alerts, caller))


@route("PATCH", "/api/me")
async def change_own_address(
    core: Core, passwords: Passwords, caller: AccountOwner, body: AddressChange
) -> OwnAddress:
    """Change the address at which the owner signs in and gets alerts."""
    await sign_in.require_password(core, passwords, caller, body.current_password)
    return OwnAddress((await choices.change_owner_address(core, caller, body.email, body.seen)).email)


@route("GET", "/api/alerts")
async def list_alerts(alerts: Alerts, caller: Admin) -> Page[AlertStatus]:
    """Who of the account gets alerts, and whether they get through."""
    return whole(await choices.of_people(alerts, caller.owner_id), alert_status)


@route("GET", "/api/admin/alert-channels")
async def list_alert_channels(alerts: Alerts, caller: Operator) -> Page[AlertStatus]:
    """How the channels in MAILWARD_ALERT_URLS fare."""
    return whole(await choices.of_channels(alerts), alert_status)
