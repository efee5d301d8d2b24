from tests.support.mails import CUSTOMER, compose


async def test_our_received_header_is_stored_and_makes_no_retry_look_new(world):
    desk = await world.desk()
    raw = compose(desk.address, CUSTOMER)
    [mail] = await world.deliver(raw, desk.address, trace=b"Received: first\r\n")
    [retry] = await world.deliver(raw, desk.address, trace=b"Received: second\r\n")
    async with world.core.store.read() as reader:
        stored = await reader.raw_mail(mail.id)
    assert (retry.id, stored, mail.size) == (mail.id, b"Received: first\r\n" + raw, len(stored))
