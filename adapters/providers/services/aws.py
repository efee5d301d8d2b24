"""An AWS account in one region. botocore finds its credentials and signs, and the requests stay ours."""

import asyncio
import re
from importlib import import_module
from typing import Any
from urllib.parse import unquote

from attrs import evolve

from mailward.adapters.providers.urls import ProviderUrl
from mailward.adapters.providers.web import Call, NoAnswer

_NO_BOTOCORE = "needs botocore. Install Mailward with its `ses` extra: pip install 'mailward[ses]'"


class NoCredentials(NoAnswer):
    def __init__(self, problem: str) -> None:
        super().__init__(problem, may_have_arrived=False)


class Aws:
    def __init__(self, url: ProviderUrl, *, always_signs: bool) -> None:
        login, _, region = url.body.rpartition("@")
        self.region = region.removesuffix("/").lower()
        if not re.fullmatch(r"[a-z]{2,4}(-[a-z]+){1,2}-[0-9]", self.region):
            raise url.error("needs a region such as eu-west-1, or ACCESS_KEY_ID:SECRET_ACCESS_KEY@REGION.")
        self._url = url
        self._credentials: Any = None
        self._lookup: asyncio.Task[Any] | None = None
        if login or always_signs:
            try:
                import_module("botocore.session")
            except ImportError:
                raise url.error(_NO_BOTOCORE) from None
        if login:
            from botocore.credentials import Credentials

            key_id, _, secret = map(unquote, login.partition(":"))
            self._credentials = Credentials(
                url.key("an access key id", key_id), url.key("a secret access key", secret)
            )

    def endpoint(self, service: str) -> str:
        return self._url.endpoint("api", f"https://{service}.{self.region}.amazonaws.com")

    async def _keys(self) -> Any:
        """Finding or renewing them blocks, so callers share one lookup, which outlasts their patience."""
        if self._lookup is None or self._lookup.done():
            self._lookup = asyncio.create_task(asyncio.to_thread(self._current_keys))
        return await asyncio.shield(self._lookup)

    def _current_keys(self) -> Any:
        try:
            from botocore.session import Session
        except ImportError:
            raise NoCredentials(f"ses:// {_NO_BOTOCORE}") from None
        try:
            if self._credentials is None:
                session = Session()
                session.set_config_variable("region", self.region)
                self._credentials = session.get_credentials()
            if self._credentials is not None:
                return self._credentials.get_frozen_credentials()
        except Exception as error:  # Its text can quote a file of keys, or what a credential process wrote.
            raise NoCredentials(f"The AWS credentials cannot be loaded ({type(error).__name__}).") from None
        raise NoCredentials(
            "No AWS credentials were found. Give this machine a role, set AWS_PROFILE or "
            "AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY, or put a key in the ses:// URL."
        )

    async def sign(self, call: Call, service: str) -> Call:
        keys = await self._keys()
        from botocore.auth import S3SigV4Auth, SigV4Auth
        from botocore.awsrequest import AWSRequest

        request = AWSRequest(call.method, call.url, call.headers, call.body)
        (S3SigV4Auth if service == "s3" else SigV4Auth)(keys, service, self.region).add_auth(request)
        return evolve(call, headers=dict(request.headers))
