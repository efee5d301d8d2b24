from mailward.adapters.providers.urls import ProviderUrl
from mailward.ports.transport import SEND_TIMEOUT_SECONDS

# Leaves time to record the result before the sender is taken for dead.
_LONGEST = SEND_TIMEOUT_SECONDS - 5


def send_timeout(url: ProviderUrl) -> float:
    seconds = url.seconds("timeout", _LONGEST)
    if seconds > _LONGEST:
        raise url.error(f"takes a timeout= of at most {_LONGEST:g} seconds.")
    return seconds
