import os

from hypothesis import HealthCheck, settings

pytest_plugins = [
    "tests.support.servers.dns",
    "tests.support.postgres",
    "tests.support.world",
    "tests.support.product",
]

# Or else botocore would ask the instance metadata address for credentials.
os.environ["AWS_EC2_METADATA_DISABLED"] = "true"

settings.register_profile(
    "quick", derandomize=True, deadline=None, database=None, suppress_health_check=[HealthCheck.too_slow]
)
settings.load_profile("quick")
