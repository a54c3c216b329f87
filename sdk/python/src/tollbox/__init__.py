"""Runs untrusted code in a Linux sandbox, and tells whether it passes its tests."""

from tollbox._async_client import AsyncClient
from tollbox._async_session import AsyncSession
from tollbox._errors import TollboxError
from tollbox._sync_client import Client
from tollbox._sync_session import Session

__all__ = ["AsyncClient", "AsyncSession", "Client", "Session", "TollboxError"]
