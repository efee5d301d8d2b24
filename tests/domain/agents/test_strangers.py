import pytest

from mailward.domain.addresses.suffixes import registered_domain


@pytest.mark.parametrize(
    "name",
    ["acme.ltd.uk", "other.ltd.uk", "acme.co.uk", "acme.com", "acme.xn--55qx5d.cn", "acme.example"],
)
def test_subdomains_share_the_cap_of_the_name_that_was_bought(name):
    assert {registered_domain(prefix + name) for prefix in ("", "mail.", "a.b.")} == {name}


@pytest.mark.parametrize("name", ["ltd.uk", "localhost", ""])
def test_a_suffix_stands_for_itself(name):
    assert registered_domain(name) == name
