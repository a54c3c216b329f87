"""Amounts are in cents, from the server's own ledger."""

import secrets

import httpx
import pytest

from tollbox import Client, TollboxError

RANDOM = {"language": "python", "code": "import os; print(os.urandom(8).hex())"}


def faults():
    return [httpx.ReadError("reset"), httpx.Response(502, text="<html>Bad Gateway</html>")]


def test_without_a_wallet_or_above_its_cap_nothing_is_paid(shop):
    before = shop.received()
    for options, code in [({}, "payment_required"), ({"wallet": shop.wallet, "max_price": 0.09}, "payment_refused")]:
        with Client(shop.url, **options) as box, pytest.raises(TollboxError) as refusal:
            box.execute(**RANDOM)
        assert (refusal.value.code, refusal.value.status) == (code, 402)
    assert shop.received() == before


def test_a_wallet_pays_once_however_many_answers_are_lost(shop, network):
    before, network.faults = shop.received(), faults()
    with Client(shop.url, wallet=shop.wallet, transport=network) as box:
        first = box.execute(**RANDOM)
        assert (shop.received() - before, len(network.requests)) == (10, 4)
        assert box.execute(**RANDOM, on_output=lambda *_: None).stdout != first.stdout
    assert shop.received() - before == 20


def test_a_call_that_gave_up_is_fetched_later_for_nothing(shop, network):
    before, network.faults = shop.received(), faults()[:1]
    with Client(shop.url, wallet=shop.wallet, transport=network, max_retries=0) as box:
        with pytest.raises(TollboxError) as lost:
            box.execute(**RANDOM)
        assert box.execute(**RANDOM, idempotency_key=lost.value.idempotency_key).status == "ok"
    assert shop.received() - before == 10


def test_a_key_is_funded_once_and_debited_once(shop, network):
    before, key = shop.received(), secrets.token_hex(16)
    network.faults = faults()
    with Client(shop.url, api_key=key, wallet=shop.wallet, transport=network) as box:
        assert box.buy_credits("$1.50").balance == "1.50"
    with Client(shop.url, api_key=key, transport=network) as box:
        network.faults = faults()
        box.execute(**RANDOM)
        assert (box.credits().balance, shop.received() - before) == ("1.40", 150)
        assert [(row.route, row.calls) for row in box.usage("2020-01-01").rows] == [("/api/code/execute", 1)]
        network.faults = faults()
        with box.session(ttl_seconds=60):
            assert len(box.sessions()) == 1


def test_a_wallet_buys_a_session(shop, network):
    before, network.faults = shop.received(), faults()
    with Client(shop.url, wallet=shop.wallet, transport=network) as box, box.session(ttl_seconds=60) as session:
        assert session.run("print(6 * 7)").stdout == "42\n"
        once = shop.received() - before
        session.extend(60)
    assert shop.received() - before == 2 * once > 0
