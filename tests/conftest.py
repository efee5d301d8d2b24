from hypothesis import HealthCheck, settings

pytest_plugins = [
    "tests.support.servers.dns",
    "tests.support.postgres",
    "tests.support.world",
    "tests.support.product",
]

settings.register_profile(
    "quick", derandomize=True, deadline=None, database=None, suppress_health_check=[HealthCheck.too_slow]
)
settings.load_profile("quick")
