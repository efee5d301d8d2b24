"""Mail as a contact form and as Google Groups send it."""

from tests.support.mails import compose

FORM = "hello@shop.example"
GROUP = "support@shop.example"
GROUP_RETURN_PATH = "support+bncBCNKHI6TW4FRBFW2QLWQKGQE@shop.example"


def from_form(to, visitor, form=FORM, **parts):
    return compose(to, f"Shop <{form}>", **{"Reply_To": visitor, "subject": "New message", **parts})


def from_group(writer, *, rewritten, name="Gil Ortiz", **parts):
    """The group puts itself in From where the writer's domain has a strict DMARC policy."""
    headers = {
        "Sender": None if rewritten else GROUP,
        "X_Original_Sender": writer,
        "X_Original_From": f"{name} <{writer}>" if rewritten else None,
        "Reply_To": f"{name} <{writer}>" if rewritten else None,
        "Precedence": "list",
        "Mailing_list": f"list {GROUP}; contact support+owners@shop.example",
        "List_ID": "<support.shop.example>",
        "X_Google_Group_Id": "100200300",
        "List_Post": f"<https://groups.example/a/shop.example/group/support/post>, <mailto:{GROUP}>",
        "List_Unsubscribe": "<mailto:support+unsubscribe@shop.example>",
    }
    author = f"\"'{name}' via Support\" <{GROUP}>" if rewritten else f"{name} <{writer}>"
    return compose(GROUP, author, **{**headers, **parts})
